"""`granum map`."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from granum import plots
from granum.cli.console import check_output, check_outputs, print_json, progress, say
from granum.cli.settings import ModelOptions, make_model
from granum.evaluation.setting import set_task
from granum.evaluation.task import TaskOptions
from granum.messages import InputError, counted, quote
from granum.models.interface import as_series
from granum.plots.style import off_screen, render
from granum.storage.atomic import replacing
from granum.storage.model_file import save
from granum.storage.table_file import choose_format, echo, write_table
from granum.tables.encoder import encode
from granum.tables.source import Source

PICTURES = ("u-matrix", "planes", "rows", "grid")
DRAWN_ROWS = 3000


def run_map(
    source: Source,
    target: str | None,
    shape: str | None,
    options: ModelOptions,
    output: Path | None,
    keep: Path | None,
    as_json: bool,
) -> None:
    output, pictures = _name_files(source, output, keep)
    form, column_types = choose_format(output, False), options.column_types()
    model = make_model("FuzzySOM", options.parameters() | ({"shape": _read_shape(shape)} if shape else {}), None)
    table = source.open([*column_types, *([target] if target else [])])
    task = set_task(table, TaskOptions(target, "classes", column_types), few_labels=True) if target else None
    data = task.whole if task else encode(table, column_types)
    with progress("Mapping"):
        _draw(model.fit(data), data, task and task.labels, pictures)
    added = as_series(model.answer(data, far_outside=False))
    write_table([echo(table, data.encoder, added)], output, form)
    if keep:
        save(model, keep)
    distance, tears = model.quantization_error(data), model.topographic_error(data)
    unit = ", in deviations" * model.scale
    if as_json:
        errors = {"quantization_error": distance, "topographic_error": tears}
        print_json({"rows": len(data), "shape": model.shape_, **errors, "table": output, "pictures": pictures})
    else:
        print(f"Placed {counted(len(data), 'row')} on a map of {model.shape_[0]} x {model.shape_[1]} units.")
        print(f"Quantisation error {distance:.3g}: the mean distance to the nearest unit{unit}.")
        print(f"Topographic error {tears:.1%}: the rows whose two nearest units are not neighbours.", flush=True)
    say(f"Saved {', '.join(map(str, [output, *pictures.values(), *([keep] if keep else [])]))}.")


def _name_files(source: Source, output: Path | None, keep: Path | None) -> tuple[Path, dict[str, Path]]:
    """The pictures lie beside the table. Files that the user has not named are never replaced."""
    stem = re.sub(r"[*?]", "", Path(source.path.name.removesuffix(".gz")).stem).strip(".-") or "table"
    named, usual = output is not None, f"{stem}-map.csv"
    output = (output or Path(usual)).expanduser()
    if in_folder := not output.suffix or output.is_dir():
        output /= usual
    stem = Path(output.name.removesuffix(".gz")).stem
    pictures = {name: output.with_name(f"{stem}-{name}.png") for name in PICTURES}
    if output.suffix.lower() in (".png", ".svg", ".pdf", ".html"):
        raise InputError(
            "--output names the table of positions, or a folder. The pictures are written beside the table."
        )
    if in_folder:
        check_outputs(source.path, save=keep)  # A refusal leaves no new folder behind.
        output.parent.mkdir(exist_ok=True)
    check_outputs(source.path, output=output, save=keep)
    for path in (output, *pictures.values()):
        check_output(path, source.path, *([keep] if keep else []))
        if path.exists() and not named:
            raise InputError(f"{path} exists. To replace it, add --output {output}.")
    return output, pictures


def _read_shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"(?i)\s*\d+(\s*[x,\N{MULTIPLICATION SIGN}]\s*\d+)?\s*", text):
        raise InputError(f"--shape is such as 10x12, or one number for a line; not {quote(text)}.")
    return tuple(map(int, re.findall(r"\d+", text)))


@off_screen()
def _draw(model: Any, X: Any, y: Any, pictures: dict[str, Path]) -> None:
    rows = np.random.default_rng(0).permutation(len(X))[:DRAWN_ROWS]
    X, y = X.take(rows), y and y.take(rows)
    drawn = (
        plots.u_matrix(model),
        plots.component_planes(model)[0],
        plots.rows_on_map(model, X, y),
        plots.map_grid(model, X, y),
    )
    for ax, path in zip(drawn, pictures.values(), strict=True):
        with replacing(path) as file:
            file.write(render(ax.figure))
