"""Pictures of a fitted `FuzzySOM`."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from granum.messages import InputError
from granum.models.conditions import Values
from granum.plots import style

MAX_PLANES, PLANES_A_COLUMN = 48, 4


def u_matrix(model: Any, *, ax: Any = None) -> Any:
    """Draw each unit's distance to its neighbours. Dark ridges part clusters.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from granum import FuzzySOM
    >>> u_matrix(FuzzySOM().fit(load_iris().data)).figure.savefig("u-matrix.png")
    """
    ax = style.axes_for(ax)
    ax.figure.colorbar(_paint(ax, model.u_matrix_, "Greys"), ax=ax, label="distance to neighbours")
    _name_grid(ax)
    return ax


def component_planes(model: Any, columns: Any = None, *, axes: Any = None) -> NDArray[Any]:
    """Draw one plane for each column, up to 48, in its units. A text column shows the shares of its 4 commonest words.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from granum import FuzzySOM
    >>> len(component_planes(FuzzySOM().fit(load_iris().data)))
    4
    """
    features = model.codebook_.features
    values, planes = features.origin + model.codebook_.points * features.span, []
    for name in features.columns if columns is None else style.find_names(features.encoder, columns, features.columns):
        column, levels = features.encoder[name], values[:, features.of(name)].T
        if column.kind != "category":
            planes.append((style.column_label(column, 28), column, levels[0]))
            continue
        for at in np.argsort(-levels.mean(axis=1))[: 1 if len(levels) == 2 else PLANES_A_COLUMN]:
            title = style.label(f"share of {name} = {column.categories[features.levels[name][at]]}")
            planes.append((title, column, levels[at].clip(0, 1)))
    across = max(int(np.ceil(min(len(planes), 36) ** 0.5)), 2)
    axes = style.panels_for(axes, min(len(planes), MAX_PLANES), across, (3, 2.5))
    for ax, (title, column, plane) in zip(axes, planes, strict=False):
        bar = ax.figure.colorbar(_paint(ax, plane.reshape(model.shape_), "viridis"), ax=ax, shrink=0.9)
        if column.kind in ("date", "time", "ordered"):
            style.show_ticks(bar.ax.yaxis, column)
        ax.set_title(title, fontsize="medium")
        ax.set(xticks=[], yticks=[])
    return axes


def rows_on_map(model: Any, X: Any, y: Any = None, *, ax: Any = None) -> Any:
    """Draw the rows at their places on the U-matrix, by class if `y` is given. Rows on one unit are spread a little.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from granum import FuzzySOM
    >>> X, y = load_iris(return_X_y=True)
    >>> rows_on_map(FuzzySOM().fit(X), X, y).figure.savefig("rows.png")
    """
    ax, places = style.axes_for(ax, (7.2, 5.4)), model.transform(X)[:, ::-1]
    _paint(ax, model.u_matrix_, "Greys").set_alpha(0.35)
    places = places + np.random.default_rng(0).uniform(-0.22, 0.22, places.shape)
    style.scatter_rows(ax, places, y)
    style.add_legend(ax)
    _name_grid(ax)
    return ax


def map_grid(model: Any, X: Any, y: Any = None, *, columns: Any = None, ax: Any = None) -> Any:
    """Draw the grid drawn through the rows, in two or three columns or else on the map's first two principal axes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from granum import FuzzySOM
    >>> X = load_iris().data
    >>> map_grid(FuzzySOM().fit(X), X, columns=[0, 1, 2]).name
    '3d'
    """
    features = model.codebook_.features
    encoder, numeric = features.encoder, [name for name in features.columns if name not in features.levels]
    names, matrix = features.columns, encoder.read_all(X, features.columns)
    if columns is not None and len(names := style.find_names(encoder, columns, numeric)) not in (2, 3):
        raise InputError("Name two or three columns.")
    if len(names) in (2, 3) and set(names) <= set(numeric):
        ax = style.axes_for(ax, (7.2, 5.4), len(names) == 3)
        rows, units = encoder.select(matrix, names), encoder.select(model.cluster_centers_, names)
        style.name_axes(ax, [encoder[name] for name in names])
    else:
        ax, points = style.axes_for(ax, (7.2, 5.4)), model.codebook_.points
        axes = np.linalg.svd(points, full_matrices=False)[2][:2].T
        axes = np.pad(axes, ((0, 0), (0, 2 - axes.shape[1])))
        rows, units = np.nan_to_num(features.coordinates(matrix)) @ axes, points @ axes
        ax.set(xlabel="first principal axis", ylabel="second principal axis")
    style.scatter_rows(ax, rows, y)
    units = units.reshape(*model.shape_, -1)
    for thread in (*units, *units.swapaxes(0, 1)):
        ax.plot(*thread.T, color="black", linewidth=0.7, marker="o", markersize=2, zorder=5)
    style.add_legend(ax)
    return ax


def _paint(ax: Any, values: Values, colours: str) -> Any:
    return ax.imshow(values, cmap=colours, aspect="equal" if max(values.shape) <= 3 * min(values.shape) else "auto")


def _name_grid(ax: Any) -> None:
    ax.set(xlabel="map column", ylabel="map row")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
