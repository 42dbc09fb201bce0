"""Pictures of boxes, and of any classifier's regions."""

from itertools import combinations, product
from typing import Any, cast

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap, to_rgba
from mpl_toolkits.mplot3d.art3d import Line3DCollection
from scipy.cluster.hierarchy import dendrogram, linkage
from scipy.ndimage import distance_transform_cdt
from sklearn.base import clone

from granum.boxes.engine import Engine
from granum.boxes.scaling import transform
from granum.evaluation.abstention import Abstaining
from granum.messages import InputError, InputTypeError
from granum.models.boxes import BoxSet
from granum.models.conditions import Values
from granum.models.interface import FittedModel
from granum.plots import style
from granum.preprocessing.categories import look_up
from granum.tables.encoder import Cells, encode
from granum.tables.range_limits import find_extremes
from granum.tables.table import as_table
from granum.tables.targets import Labels, read_labels

MAX_BOXES, MAX_LEAVES, SHOWN_LEAVES = 2000, 5000, 30
MAX_AXES, MAX_RIVALS = 12, 7
GRID_STEPS = {2: (200, 200), 3: (50, 50, 4)}


def boxes(model: Any, X: Any = None, y: Any = None, *, columns: Any = None, ax: Any = None) -> Any:
    """Draw the boxes of a model or a `BoxSet`, seen along two or three columns, over the rows if they are given.

    By default those are the model's two or three, or else the two that part its classes most. Of more than 2,000
    boxes, those with most rows are drawn.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from granum import OnlineGFMM
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> boxes(OnlineGFMM(0.3).fit(X, y), X, y).get_xlabel()
    'petal length (cm)'
    """
    found = _box_set(model)
    names = _choose(found.encoder, columns, found.features, found.corners.mean(axis=1), found.codes)
    ax = style.axes_for(ax, (7.2, 5), len(names) == 3)
    if X is not None:
        style.scatter_rows(ax, _in_units(found, X, names), y, found.target)
    _draw_boxes(ax, found, names)
    style.name_axes(ax, [found.encoder[name] for name in names], found.space.positions)
    style.add_legend(ax)
    return ax


def decision_regions(model: Any, X: Any, y: Any = None, *, columns: Any = None, ax: Any = None) -> Any:
    """Draw a classifier's or clusterer's answers over two or three columns, with the others at their medians.

    Three columns are shown as four slices.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from granum import FuzzyRuleClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> decision_regions(FuzzyRuleClassifier().fit(X, y), X, y, columns=[2, 3]).get_ylabel()
    'petal width (cm)'
    """
    schema = model.schema_
    encoder, target = schema.encoder, schema.target
    if target.is_numeric:
        raise InputTypeError("Regions are of classes, but this model predicts a number.")
    numeric = [name for name in encoder.used if encoder[name].kind != "category"]
    read = [name for name in numeric if name in schema.columns]
    candidates = read if columns is None and len(read) > 1 else numeric
    answers = target.read(read_labels(model.predict(X), np.nan))
    names = _choose(
        encoder, columns, candidates, encoder.read_matrix(X, candidates if columns is None else []), answers
    )
    rows, ax = encoder.read_matrix(X, names), style.axes_for(ax, (7.2, 5), len(names) == 3)
    lowest, highest = np.nanmin(rows, axis=0), np.nanmax(rows, axis=0)
    margins = 0.05 * np.where(highest > lowest, highest - lowest, 1)
    grid = np.meshgrid(*map(np.linspace, lowest - margins, highest + margins, GRID_STEPS[len(names)]))
    given = encoder.read(X, schema.columns).columns
    cells = {name: np.full(grid[0].size, _usual(values, encoder[name].kind)) for name, values in given.items()}
    cells |= {name: axis.ravel() for name, axis in zip(names, grid, strict=True)}
    codes = target.read(read_labels(model.predict(Cells(grid[0].size, cells)), np.nan)).reshape(grid[0].shape)
    colours = ListedColormap([style.colour(code) for code in range(-1, len(target.labels))])
    if len(names) == 2:
        ax.pcolormesh(*grid, codes, alpha=0.22, rasterized=True, cmap=colours, vmin=-1.5, vmax=len(target.labels) - 0.5)
        for code in np.unique(codes) if np.ptp(codes) else []:
            ax.contour(*grid, codes == code, [0.5], colors=style.GREY, linewidths=0.6)
            if len(target.labels) > len(style.COLOURS):  # Colours repeat.
                deepest = distance_transform_cdt(np.pad(codes == code, 1))[1:-1, 1:-1].argmax()
                place = [axis.flat[deepest] for axis in grid]
                ax.text(*place, style.class_label(target, code), ha="center", fontsize="x-small")
    else:
        for level in range(codes.shape[2]):
            faces = colours(codes[..., level] + 1, alpha=0.25)
            ax.plot_surface(*(axis[..., level] for axis in grid), facecolors=faces, shade=False, linewidth=0)
    style.scatter_rows(ax, rows, Labels(target, answers) if y is None else y, target)
    style.name_axes(ax, [encoder[name] for name in names])
    if set(schema.columns) - set(names):
        ax.set_title("other columns at their medians or commonest values", fontsize="small", color=style.GREY)
    style.add_legend(ax)
    return ax


def box_growth(
    estimator: Any, X: Any, y: Any = None, *, columns: Any = None, frames: int = 60, ax: Any = None
) -> FuncAnimation:
    """Return an animation of the boxes as the rows come in, in their order.

    Its `save` writes a GIF, and `to_jshtml` a player.

    Each frame is a fit to the first rows, at the scale and θ of a fit to all.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from granum import OnlineGFMM
    >>> box_growth(OnlineGFMM(0.2), *make_moons(60, random_state=0), frames=3).save("growth.gif", "pillow")
    """
    data = encode(as_table(X), estimator.column_types)
    whole = clone(estimator).fit(data, y)
    final, known = _box_set(whole), estimator.get_params()
    labels = None if y is None else Labels(final.target, final.target.read(read_labels(y, np.nan)))
    scale = np.nan_to_num(find_extremes(data.matrix)) if known.get("feature_range") is None else None
    fixed = {"theta": whole.size_.theta, "feature_range": scale}
    fixed = {name: value for name, value in fixed.items() if name in known and value is not None}
    names = _choose(final.encoder, columns, final.features, final.corners.mean(axis=1), final.codes)
    ax = boxes(final, data, labels, columns=names, ax=ax)
    limits = {f"{axis}lim": getattr(ax, f"get_{axis}lim")() for axis in "xyz"[: len(names)]}

    def draw(count: int) -> list[Any]:
        rows, some = data.take(slice(count)), labels and labels.take(slice(count))
        ax.clear()
        grown = clone(estimator).set_params(**fixed).fit(rows, some).boxes_
        boxes(grown if set(names) <= set(grown.features) else final[:0], rows, some, columns=names, ax=ax)
        ax.set(title=f"rows: {count:,}    boxes: {len(grown):,}", **limits)
        return []

    first = min(max(known.get("n_clusters") or 0, 2), len(data))
    counts = np.unique(np.linspace(first, len(data), frames).round().astype(int))
    return FuncAnimation(ax.figure, draw, counts.tolist(), interval=150)


def row_against_boxes(model: Any, X: Any, row: int = 0, *, ax: Any = None) -> Any:
    """Draw one row, in parallel coordinates, against the best box of each class; of many, the seven that it fits best.

    Of many columns, it shows the twelve in which the row is farthest from those boxes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from granum import OnlineGFMM
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> len(row_against_boxes(OnlineGFMM(0.3).fit(X, y), X, 70).get_xticks())
    4
    """
    found = _box_set(model)
    cells = style.one_row(found.encoder.read(X, found.columns), row)
    samples = transform(found.space, cells)
    memberships, best = (part[0] for part in Engine(found).class_bests(samples, 1))
    rivals = [code for code in np.argsort(-memberships, kind="stable") if best[code] >= 0][:MAX_RIVALS]
    point, corners = samples.corners[0, 0], found.corners[best[rivals]]
    gaps = np.nan_to_num(np.fmax(corners[:, 0] - point, point - corners[:, 1]).clip(0)).sum(axis=0)
    shown = np.sort(np.argsort(-gaps, kind="stable")[:MAX_AXES])
    ax, places = style.axes_for(ax, (max(1.15 * len(shown), 4) + 2.5, 4.6)), np.arange(len(shown))
    for rank, (code, (lower, upper)) in enumerate(zip(rivals, corners[:, :, shown], strict=True)):
        name = f"{style.class_label(found.target, code - 1)}: {memberships[code]:.2f}"
        colour = style.colour(code - 1 if len(found.target.labels) <= MAX_RIVALS else rank)
        ax.fill_between(places, lower, upper, color=colour, alpha=0.18, linewidth=0)
        beside = places + 0.05 * (rank - (len(rivals) - 1) / 2)
        ax.vlines(beside, lower, upper, color=colour, linewidth=3)
        ax.plot(np.tile(beside, 2), np.r_[lower, upper], style.marker(code - 1), color=colour, markersize=4, label=name)
    ax.plot(places, point[shown], color="black", marker="o", markerfacecolor="white", label=f"row {row}")
    names = [found.features[j] for j in shown]
    ticks = [
        f"{style.label(name, 13, 3)}\n= {style.cell_label(found.encoder[name], cells.columns[name][0])}"
        for name in names
    ]
    ax.set_xticks(places, ticks, fontsize="small")
    ax.set_yticks([0, 1], ["lowest", "highest"])
    ax.set_ylabel("within each column's training range")
    ax.grid(axis="x", alpha=0.4)
    style.add_legend(ax)
    ax.get_legend().set_title("best box: membership", {"size": "small"})
    return ax


def cluster_tree(model: Any, *, ax: Any = None) -> Any:
    """Draw the average-linkage tree over a model's boxes, with each leaf's cluster or class.

    The lowest branches are joined.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from granum import MFMM
    >>> cluster_tree(MFMM(0.3, n_clusters=3).fit(load_iris().data)).figure.savefig("tree.png")
    """
    found = _box_set(model)
    if not 2 <= len(found) <= MAX_LEAVES:
        raise InputError(f"A tree is drawn over 2 to {MAX_LEAVES:,} boxes, not {len(found):,}.")
    tree, members = linkage(np.nan_to_num(found.middles, nan=0.5), "average"), [[box] for box in range(len(found))]
    members += [[] for _ in tree]
    for at, (one, other) in enumerate(tree[:, :2].astype(int), len(found)):
        members[at] = members[one] + members[other]

    def commonest(node: int) -> int:
        return int(np.bincount(found.codes[members[node]], found.counts[members[node]]).argmax()) - 1

    def name(node: int) -> str:
        mixed = " and others" * bool(np.ptp(found.codes[members[node]]))
        return f"{style.class_label(found.target, commonest(node))}{mixed} ({found.counts[members[node]].sum():,.0f})"

    def colour(node: int) -> str:
        return style.GREY if np.ptp(found.codes[members[node]]) else style.colour(commonest(node))

    ax = style.axes_for(ax, (6.4, 1.2 + 0.22 * min(len(found), SHOWN_LEAVES)))
    looks = {"leaf_label_func": name, "leaf_font_size": 8, "link_color_func": colour}
    dendrogram(tree, SHOWN_LEAVES, "lastp", orientation="right", ax=ax, **looks)
    ax.set(xlabel="distance between boxes, in column ranges", ylabel="rows in brackets")
    return ax


def _box_set(model: Any) -> BoxSet:
    if isinstance(model, BoxSet):
        return model
    model = model.estimator_ if isinstance(model, Abstaining) else model
    if not isinstance(model, FittedModel) or model.size_.boxes is None:
        raise InputTypeError(f"This picture needs a model with boxes, unlike a {type(model).__name__}.")
    return cast(Any, model).boxes_


def _choose(encoder: Any, wanted: Any, known: list[str], values: Values, codes: Any) -> list[str]:
    """Return the wanted columns, or else the two known ones whose `values` part the classes, or `codes`, most."""
    names = known if wanted is None else style.find_names(encoder, wanted, known)
    if wanted is None and len(known) > 2 and len(encoder.used) > 3:
        values = np.ma.masked_invalid(values)
        within = sum(
            np.ma.filled(values[codes == code].var(axis=0), 0) * np.mean(codes == code) for code in np.unique(codes)
        )
        names = [known[j] for j in np.sort(np.argsort(np.ma.filled(within / values.var(axis=0), 1), kind="stable")[:2])]
    if len(names) not in (2, 3):
        raise InputError("This picture needs two or three columns.")
    return names


def _in_units(found: BoxSet, X: Any, names: list[str]) -> Values:
    """Return the rows' places in these columns. A category is at its position, and a missing value is not drawn."""
    rows = np.array(found.encoder.read_matrix(X, names))
    for j, name in enumerate(names):
        if name in found.space.positions:
            rows[:, j] = look_up(found.space.positions[name], rows[:, j])
    return rows


def _usual(values: Values, kind: str) -> float:
    if not len(known := values[~np.isnan(values)]):
        return np.nan
    distinct, counts = np.unique(known, return_counts=True)
    return float(distinct[counts.argmax()] if kind == "category" else np.median(known))


def _draw_boxes(ax: Any, found: BoxSet, names: list[str]) -> None:
    at, found = [found.features.index(name) for name in names], found[np.argsort(-found.counts)[:MAX_BOXES]]
    ends = np.stack([found.lower[:, at], found.upper[:, at]], axis=1)
    sides = [(0, 0), (0, 1), (1, 1), (1, 0)] if len(at) == 2 else list(product((0, 1), repeat=3))
    corners, taken = ends[:, np.array(sides), np.arange(len(at))], set(ax.get_legend_handles_labels()[1])
    edges = [(a, b) for a, b in combinations(range(len(sides)), 2) if (a ^ b).bit_count() == 1]
    for code in np.unique(found.codes) - 1:
        shapes, colour = corners[(found.codes == code + 1) & ~np.isnan(corners).any(axis=(1, 2))], style.colour(code)
        name = style.class_label(found.target, code)
        drawing: Any = {"linewidths": 1, "linestyles": style.line(code), "label": None if name in taken else name}
        if len(at) == 2:
            ax.add_collection(PolyCollection(shapes, edgecolors=colour, facecolors=to_rgba(colour, 0.08), **drawing))
        elif len(shapes):
            ax.add_collection3d(
                Line3DCollection(shapes[:, np.array(edges)].reshape(-1, 2, 3), colors=colour, **drawing)
            )
        # A box around one row has no edges to show.
        points = shapes[~np.ptp(shapes, axis=1).any(axis=1), 0]
        ax.scatter(*points.T, s=36, marker="s", facecolors="none", edgecolors=colour)
    ax.autoscale_view()
