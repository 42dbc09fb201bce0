"""Labels for a graph that has none: the core of each cluster."""

import numpy as np

from granum.clusters.coarsening import coarsen
from granum.clusters.counting import count_clusters, join_pieces, most_clusters
from granum.clusters.graph import Graph
from granum.clusters.kernels.tree import Ints
from granum.clusters.spectra import Spectrum, leaks
from granum.runtime import limit_threads, map_threads, progress_listener

WHOLE_NODES, COARSE_NODES, NODES_A_CLUSTER = 800, 500, 4
MAX_CLUSTERS = 1000
SMALLEST = 0.15  # Of an even share of the nodes.
FAINT_GLUE, GLUE = 1e-5, 1e-3  # The first only decides between parts that no link joins.
WEIGHINGS = [(sharpness, join) for sharpness in (8, 4, 2) for join in (np.minimum, np.multiply)]
HANDICAP = 1.5  # Joined pieces have ragged borders, so they must cut clearly less than the eigenvectors do.


def find_cores(graph: Graph, n_clusters: int | None) -> Ints:
    """Return a cluster for each node that is surely in one, and -1 for the rest."""
    if n_clusters in (1, len(graph)) or (n_clusters is None and len(graph) < 3):
        return np.arange(len(graph)) if n_clusters != 1 else np.zeros(len(graph), np.int64)
    wanted = max(COARSE_NODES, NODES_A_CLUSTER * (n_clusters or 0))
    groups = coarsen(graph, len(graph) if len(graph) <= WHOLE_NODES else wanted)
    n_values = max(most_clusters(graph), n_clusters or 0) + 1

    def analyse(glue: float) -> list[Spectrum]:
        return map_threads(lambda way: Spectrum(graph, groups, n_values, way, glue), WEIGHINGS, graph.n_threads)

    spectra = analyse(FAINT_GLUE)
    progress_listener.get()(0.2)
    with limit_threads("openmp", 1):  # Its threads would not survive a fork.
        joined = join_pieces(spectra[0], spectra[2])
        natural = count_clusters(joined, spectra[2], spectra[1])
        count = n_clusters or natural
        if natural >= 2 * count:  # Many more pieces than are wanted, so those that lie near each other should join.
            spectra = analyse(GLUE)
        tried = [(spectrum, spectrum.partition(count), 1.0) for spectrum in spectra]
        tried += [(spectrum, parts, HANDICAP) for spectrum in spectra for parts in joined[count - 2 : count - 1]]

    def flaws(choice: tuple[Spectrum, Ints, float]) -> tuple[bool, float]:
        """Return whether a cluster is tiny, and the weight that is cut next to how well the clusters hold together."""
        spectrum, parts, handicap = choice
        tiny = np.bincount(parts[groups], minlength=count).min() < SMALLEST * len(graph) / count
        return bool(tiny), handicap * leaks(spectrum.between(parts)).sum() / (spectrum.values[: count + 1][-1] + 1e-9)

    spectrum, parts, _ = min(tried, key=flaws)
    return _keep_cores(graph, spectrum, parts[groups])


def _keep_cores(graph: Graph, spectrum: Spectrum, parts: Ints) -> Ints:
    """Return the part of the denser half of the nodes whose links stay in their part, and -1 for the others."""
    weights, starts = graph.weigh(*spectrum.weighing), graph.starts[:-1]
    inside = np.add.reduceat(weights * (graph.at_starts(parts) == parts[graph.ends]), starts)
    inside /= np.add.reduceat(weights, starts)
    distances, cores = np.sqrt(graph.squares).mean(axis=1), np.full(len(graph), -1)
    for code, part in enumerate(np.unique(parts)):
        nodes = np.flatnonzero(parts == part)
        nodes = nodes[inside[nodes] >= min(0.99, np.median(inside[nodes]))]
        cores[nodes[distances[nodes] <= np.median(distances[nodes])]] = code
    return cores
