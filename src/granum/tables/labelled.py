"""Read the files of SPSS, Stata and SAS, with their value labels, declared missing values and variable labels."""

import io
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from granum.messages import TableError, counted, notice, quote
from granum.tables.levels import MIN_LEVELS, find_order, sounds_like_a_scale
from granum.tables.table import Table, as_table, as_word
from granum.tables.words import BLANKS, tidy

READERS = {".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}


def read_labelled(content: bytes, suffix: str, path: Path, encoding: str | None) -> Table:
    """Return the file's table. SAS keeps value labels in a catalog, which is looked for beside the file."""
    import pyreadstat

    form, options = READERS[suffix], {"encoding": encoding} if encoding and suffix != ".por" else {}
    extra: dict[str, Any] = {"user_missing": True} if form == "sav" else {}
    catalogs = [file for file in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")) if file.is_file()]
    try:
        frame, about = getattr(pyreadstat, f"read_{form}")(
            io.BytesIO(content), output_format="polars", **options, **extra
        )
        value_labels = about.variable_value_labels
        if form == "sas7bdat" and catalogs:
            formats = pyreadstat.read_sas7bcat(catalogs[0], output_format="dict", **options)[1].value_labels
            value_labels = {name: formats[key] for name, key in about.variable_to_label.items() if key in formats}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise TableError(f"it is not a readable {suffix} file ({error}).") from error
    if frame.is_empty():
        raise TableError("it has no rows.")
    columns = []
    for cells in frame:
        place, labels = f"{path.name}, column {quote(cells.name)}", value_labels.get(cells.name)
        cells = _without_missing(cells, about.missing_ranges.get(cells.name, []), place)
        columns.append(_label(cells, labels, about.variable_measure.get(cells.name), place) if labels else cells)
    described = {tidy(name): tidy(label) for name, label in about.column_names_to_labels.items() if label}
    return replace(as_table(pl.DataFrame(columns)), labels=described)


def _without_missing(cells: pl.Series, ranges: list[dict[str, Any]], place: str) -> pl.Series:
    if not ranges or not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return cells
    declared = pl.any_horizontal(pl.first().is_between(pl.lit(ends["lo"]), pl.lit(ends["hi"])) for ends in ranges)
    kept = cells.to_frame().select(pl.when(~declared).then(pl.first())).to_series()
    if n_blanked := kept.null_count() - cells.null_count():
        notice(f"{place}: {counted(n_blanked, 'cell')} taken as missing, as the file declares.")
    return kept


def _label(cells: pl.Series, labels: dict[Any, str], measure: str | None, place: str) -> pl.Series:
    """Return the cells as their labels, in the codes' order if that is one. A measurement with a few stays a number."""
    if not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return cells
    codes = [code for code in cells.drop_nulls().unique().sort().to_list() if as_word(code)]
    labelled = [code for code in codes if tidy(labels.get(code, "")).lower() not in BLANKS]
    if len(labelled) < len(codes) and (measure != "nominal" or 2 * len(labelled) <= len(codes)):
        if labelled:
            example = f"{as_word(labelled[0])} for {quote(labels[labelled[0]])}"
            notice(f"{place}: only some values have labels, such as {example}, so the values themselves are kept.")
        return cells
    if cells.dtype.is_numeric() and codes:  # A level between two others belongs to the scale though no row has it.
        between = [code for code in labels if not isinstance(code, str) and codes[0] < code < codes[-1]]
        codes = sorted({*codes, *(type(codes[0])(code) for code in between)})
    names = [tidy(labels.get(code, "")) or as_word(code) for code in codes]
    counts = Counter(names)
    names = [
        name if counts[name] == 1 else f"{name} ({as_word(code)})" for name, code in zip(names, codes, strict=True)
    ]
    words = cells.replace_strict(codes, names, default=None, return_dtype=pl.String)
    # Stata and SAS do not say whether codes have an order, and SPSS's "nominal" is often just its default.
    stated = measure in ("ordinal", "scale") or (measure != "nominal" and sounds_like_a_scale(names))
    levels = find_order(names) if measure != "ordinal" else ()
    levels = levels or (tuple(names) if stated and cells.dtype.is_numeric() | (measure == "ordinal") else ())
    return words.cast(pl.Enum(levels) if len(levels) >= MIN_LEVELS else pl.Categorical)
