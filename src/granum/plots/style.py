"""What all pictures share: axes, colours, and users' text as labels."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from io import BytesIO
from textwrap import TextWrapper
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import NDArray

from granum.messages import InputError, TableError, check_lengths, printable, quote, quote_some
from granum.models.conditions import Values
from granum.models.text import show_class
from granum.tables.columns import Column
from granum.tables.encoder import Cells, Encoder
from granum.tables.targets import Target, read_labels

# Okabe and Ito's, which colour-blind readers can tell apart. Further classes differ in their marker.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvPX<>*"
LINES = ("-", "--", ":", "-.")
GREY = "#8c8c8c"
MAX_POINTS, MAX_IN_LEGEND, MAX_TICKS = 3000, 30, 12
_hidden = ContextVar("hidden", default=False)


class _Wrapper(TextWrapper):
    """This also breaks lines after an underscore."""

    wordsep_re = re.compile(r"(\s+|[^\s_-]*[_-]+)")


def axes_for(ax: Any, size: tuple[float, float] = (6.4, 4.8), solid: bool = False) -> Any:
    """Return the given axes, or those of a new figure."""
    if ax is None:
        ax = new_figure(size).add_subplot(projection="3d" if solid else None)
    if solid and ax.name != "3d":
        raise InputError("Three columns need axes with projection='3d'.")
    if not solid:
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def panels_for(axes: Any, count: int, across: int, size: tuple[float, float]) -> NDArray[Any]:
    """Return so many axes, each of this size: the given ones, or those of a new figure."""
    if axes is None:
        across = max(min(across, count), 1)
        down = max(-(-count // across), 1)
        axes = new_figure((size[0] * across, size[1] * down)).subplots(down, across, squeeze=False)
    axes = np.ravel(axes)
    if len(axes) < count:
        raise InputError(f"This picture needs {count} axes, not {len(axes)}.")
    for spare in axes[count:]:
        spare.set_axis_off()
    return axes[:count]


def new_figure(size: tuple[float, float]) -> Any:
    if _hidden.get():
        return Figure(size, layout="constrained")
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained")


@contextmanager
def off_screen() -> Iterator[None]:
    """New figures are only for files, and unknown to pyplot."""
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)


def render(figure: Any, form: str = "png", dpi: int = 110) -> bytes:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # Once for each letter would flood the terminal.
        figure.savefig(buffer := BytesIO(), format=form, dpi=dpi)
    return buffer.getvalue()


def colour(position: int) -> str:
    return GREY if position < 0 else COLOURS[position % len(COLOURS)]


def marker(position: int) -> str:
    return MARKERS[position % len(MARKERS)]


def line(position: int) -> str:
    return LINES[position // len(COLOURS) % len(LINES)]


def label(text: object, width: int = 28, most_lines: int = 2) -> str:
    """Return the text wrapped and cut to fit.

    Matplotlib would read dollar signs as mathematics, and hide what starts with "_".
    """
    lines = _Wrapper(width).wrap(printable(text))
    if len(lines) > most_lines:  # Long names often differ only at their end.
        lines[most_lines - 1 :] = ["\N{HORIZONTAL ELLIPSIS}" + " ".join(lines[most_lines - 1 :])[1 - width :]]
    shown = "\n".join(lines).replace("$", r"\$")
    return " " * shown.startswith("_") + shown


def class_label(target: Target, position: int) -> str:
    return "unlabelled" if position < 0 else label(show_class(target, position), 22, 1 + (len(target.labels) <= 10))


def column_label(column: Column, width: int = 40) -> str:
    return label(column.name + f" ({column.unit})" * bool(column.unit), width)


def cell_label(column: Column, value: float) -> str:
    if np.isnan(value) or (column.kind == "category" and value < 0):
        return "unknown"
    return label(
        f"{value:.5g}" if column.kind == "number" else column.show(round(value, 1) if column.levels else value), 12, 1
    )


def one_row(cells: Cells, row: int) -> Cells:
    if not -cells.n_rows <= row < cells.n_rows:
        raise IndexError(f"There is no row {row}: X has {cells.n_rows:,}, counted from 0.")
    return cells.take(np.array([row]))


class _ClockLocator(MaxNLocator):
    """It puts ticks on whole hours, or over a short span on whole minutes or seconds."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        size = next((size for size in (3600, 60) if abs(vmax - vmin) > 3 * size), 1)
        return np.asarray(super().tick_values(vmin / size, vmax / size)) * size


def show_ticks(axis: Any, column: Column, positions: Values | None = None) -> None:
    """Label dates, times and levels as such, and categories by name, at their `positions` or their codes."""
    if column.kind == "date":
        axis.set_major_locator(MaxNLocator(3, integer=True))
        axis.set_major_formatter(FuncFormatter(lambda days, _: column.show(days)))
    elif column.kind == "time":
        axis.set_major_locator(_ClockLocator(4, steps=[1, 2, 3, 6, 10]))
        axis.set_major_formatter(FuncFormatter(lambda seconds, _: column.show(seconds)))
    elif column.levels:
        axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        names = {at: label(level, 14) for at, level in enumerate(column.levels)}
        axis.set_major_formatter(FuncFormatter(lambda at, _: names.get(at, "")))
    elif column.kind == "category":
        places = np.arange(len(column.categories)) if positions is None else positions
        shown = np.argsort(places)[:: len(places) // (MAX_TICKS + 1) + 1]
        axis.set_ticks(places[shown], [label(column.categories[at], 14) for at in shown], fontsize="small")


def name_axes(ax: Any, columns: list[Column], positions: Any = None) -> None:
    for name, column in zip("xyz", columns, strict=False):
        axis = getattr(ax, f"{name}axis")
        axis.set_label_text(column_label(column, 28 if len(columns) == 3 else 40))
        if len(columns) == 3:
            axis.labelpad = 12
            axis.set_major_locator(MaxNLocator(4))
        show_ticks(axis, column, (positions or {}).get(column.name))


def add_legend(ax: Any, most: int = MAX_IN_LEGEND) -> None:
    handles, names = ax.get_legend_handles_labels()
    unique = dict(zip(names, handles, strict=True))
    if unique:
        ax.legend(
            list(unique.values())[:most],
            list(unique)[:most],
            title=f"{most} of {len(unique)}" if len(unique) > most else None,
            loc="upper left",
            bbox_to_anchor=(1.12 if ax.name == "3d" else 1.01, 1),
            labelspacing=0.5 if len(unique) < 20 else 0.1,
            frameon=False,
            fontsize="small" if len(unique) < 20 else "x-small",
        )


def scatter_rows(ax: Any, points: Values, y: Any, target: Target | None = None) -> None:
    """Draw up to 3,000 of the rows, by class if `y` is given. A `target` says which class gets which colour."""
    rows = np.sort(np.random.default_rng(0).permutation(len(points))[:MAX_POINTS])
    size = 16 if len(rows) < 500 else 7
    if y is None:
        ax.scatter(*points[rows].T, s=size, color=GREY, alpha=0.6, linewidths=0)
        return
    labels = read_labels(y, np.nan)
    target, codes = labels if target is None else (target, target.read(labels))
    check_lengths(len(points), len(codes))
    for code in np.unique(codes[rows]):
        some, name = points[rows[codes[rows] == code]], class_label(target, code)
        ax.scatter(*some.T, s=size, color=colour(code), marker=marker(code), alpha=0.8, linewidths=0, label=name)


def find_names(encoder: Encoder, wanted: Any, known: list[str]) -> list[str]:
    """Return the names of columns that are given by name or position. They must be among the known."""
    found = []
    for key in [wanted] if isinstance(wanted, str | int) else wanted:
        if (name := encoder.find(key)) not in known:
            raise TableError(f"{quote(key)} is not among the columns that can be drawn: {quote_some(known, 30)}.")
        found.append(name)
    return found
