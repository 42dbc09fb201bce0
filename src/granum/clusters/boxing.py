"""From labelled nodes to boxes: large inside a class, small at its border, and never meeting another class."""

from dataclasses import replace
from typing import Any

import numpy as np

from granum.boxes.engine import Engine
from granum.boxes.kernels.linking import Merged, merge_deep, merge_linked
from granum.boxes.kernels.store import Samples
from granum.boxes.scaling import narrow, transform_matrices
from granum.clusters.graph import Graph
from granum.clusters.kernels.tree import Ints
from granum.clusters.neighbours import Finder
from granum.clusters.nodes import Nodes
from granum.models.boxes import BoxSet
from granum.models.conditions import Values
from granum.preprocessing.space import Space, choose_space
from granum.runtime import row_blocks
from granum.tables.targets import Target

CHUNK_LINKS = 2**17


def place_nodes(nodes: Nodes, codes: Ints) -> tuple[Space, Samples]:
    """Return a space for the nodes, and them as samples in it. `codes`, as in a `BoxSet`, order the categories."""
    space = choose_space(nodes.data, codes, [], None, True, False)
    samples = transform_matrices(space, [nodes.data.encoder.select(nodes.data.matrix, space.columns)])
    return space, samples._replace(labels=codes, weights=nodes.sizes).grouped(nodes.data.groups)


def draw_boxes(
    nodes: Nodes, graph: Graph, codes: Ints, weights: Values, target: Target, marker: Any = None
) -> tuple[BoxSet, Samples]:
    """Return the boxes, those of most rows first, and the nodes in their space.

    `weights` are the graph's, for each part.
    """
    space, samples = place_nodes(nodes, codes)
    # Distances along a column should be those that the graph saw.
    units = [nodes.stretch(name, span) for name, span in zip(space.names, space.span, strict=True)]
    start = BoxSet.empty(space, target, "euclidean", "centre", weights * units, marker)
    start, samples = narrow(start, start.slopes, samples)
    corners, cores = samples.corners.repeat(2, axis=1), np.zeros((len(codes), 2, 0))
    points = replace(start, corners=corners, codes=codes + 1, counts=samples.weights, cores=cores)
    # Unlabelled boxes would be each other's rivals, so for now they are a class.
    boxes = _merge(replace(points, target=Target("", np.arange(len(target.labels) + 1))), graph)
    boxes = replace(boxes, target=target, codes=boxes.codes - 1)
    return boxes[np.argsort(-boxes.counts, kind="stable")], samples


def _merge(boxes: BoxSet, graph: Graph) -> BoxSet:
    """Return the boxes after merging a point box for each node along the links, from the shortest on."""
    points, homes = boxes.corners[:, 0] * boxes.slopes, np.arange(len(boxes), dtype=np.int32)
    same = points.shape == graph.points.shape and np.abs(points - graph.points).max() < 1e-9
    finder = graph.finder if same else Finder(points, graph.n_threads)
    depths = finder.nearest_others(1, boxes.codes).squares[:, 0].astype(np.float64)
    if graph.is_dense:  # Most nodes are then far from any border, and need no index.
        merged = _unmerged(depths)
        merge_deep(boxes.corners, boxes.slopes, merged, graph.neighbours)
        kept = merged.parents == homes
        counts = np.bincount(merged.parents, boxes.counts, len(kept)).astype(np.float64)
        boxes, depths = replace(boxes, counts=counts)[kept], depths[kept]
        homes = (np.cumsum(kept, dtype=np.int32) - 1)[merged.parents]
    links = np.flatnonzero(homes[graph.neighbours] != homes[:, None])
    # The first 16 bits of a length order it well enough, and NumPy sorts those in linear time.
    links = links[np.argsort((graph.squares.take(links).view(np.uint32) >> 15).astype(np.uint16), kind="stable")]
    engine, merged = Engine(boxes), _unmerged(depths)
    store = engine.store
    for chunk in row_blocks(len(links), CHUNK_LINKS):
        ends = links[chunk] // graph.neighbours.shape[1], graph.neighbours.take(links[chunk])
        merge_linked(store, merged, homes[np.stack(ends, axis=1)].astype(np.int64))
    del engine.boxes
    return engine.boxes


def _unmerged(depths: Values) -> Merged:
    return Merged(np.arange(len(depths)), depths, np.full(len(depths), -1))
