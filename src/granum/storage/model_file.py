"""Save and load models: a zip of JSON and arrays, from which no code is run."""

import io
import json
import warnings
import zlib
from os import PathLike
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import numpy as np

import granum
from granum.messages import InputError, InputTypeError
from granum.storage.atomic import replacing
from granum.storage.endings import check_ending
from granum.storage.records import RecordReader, RecordWriter
from granum.tables.encoder import Cells

FORMAT = 2
INDEX = "model.json"
MAX_JSON, MAX_BYTES = 2**27, 2**32  # Unpacked.
DAMAGE = (
    BadZipFile,
    EOFError,
    zlib.error,
    OSError,
    TokenError,
    LookupError,
    AttributeError,
    TypeError,
    ValueError,
    ArithmeticError,
    RuntimeError,
    MemoryError,
)


class ModelFileError(InputError):
    """A file is not a model that this version of granum can open.

    Examples
    --------
    >>> _ = Path("table.csv").write_text("a,b")
    >>> load("table.csv")
    Traceback (most recent call last):
    granum.storage.model_file.ModelFileError: table.csv is damaged, or is not a granum model (File is not a zip file).
    """


def save(model: Any, path: str | PathLike[str]) -> None:
    """Write a fitted estimator, a `RuleSet` or a `FuzzySystem` to a file, whole or not at all.

    A name whose ending is that of another format, such as `.csv`, is refused.

    Examples
    --------
    >>> from granum import FuzzyRuleClassifier
    >>> model = FuzzyRuleClassifier().fit([[1], [2], [3], [7], [8], [9]], ["low"] * 3 + ["high"] * 3)
    >>> save(model, "model.granum")
    >>> load("model.granum").predict([[8.5]]).tolist()
    ['high']
    """
    writer = RecordWriter()
    record = writer.write(model)
    if not _is_model(record):
        raise InputTypeError(f"save takes a model and then a path, not a {type(model).__name__} first.")
    check_ending(path, "model")
    index = {"format": "granum model", "version": FORMAT, "written_by": granum.__version__, "model": record}
    members = {INDEX: json.dumps(index, indent=1, allow_nan=False).encode()}
    for name, array in writer.arrays.items():
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[name] = buffer.getvalue()
    _check_size({name: len(content) for name, content in members.items()}, "The model")
    with replacing(path) as file, ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED)  # Undated, so that equal models give equal files.


def load(path: str | PathLike[str]) -> Any:
    """Read what `save` wrote.

    Raises
    ------
    ModelFileError
        If the file is damaged, is no model, or comes from a newer granum.

    Examples
    --------
    >>> from granum import FuzzyCMeans
    >>> save(FuzzyCMeans(2).fit([[0], [1], [9]]), "model.granum")
    >>> load("model.granum").n_clusters
    2
    """
    path = Path(path).expanduser()
    with path.open("rb") as file:
        try:
            with ZipFile(file) as archive:
                return _read(archive, path.name)
        except ModelFileError:
            raise
        except DAMAGE as error:
            raise ModelFileError(f"{path.name} is damaged, or is not a granum model ({str(error)[:200]}).") from error


def _read(archive: ZipFile, name: str) -> Any:
    _check_size({member.filename: member.file_size for member in archive.infolist()}, name)
    index = json.loads(archive.read(INDEX))
    if index["format"] != "granum model" or index["version"] < 1:
        raise InputError("unknown format")
    if index["version"] > FORMAT:
        raise ModelFileError(
            f"{name} has format {index['version']}, which is newer than this granum's format {FORMAT}. Upgrade granum."
        )
    if not _is_model(index["model"]):
        raise InputError("it holds no model")
    arrays = {
        member: np.lib.format.read_array(io.BytesIO(archive.read(member)), allow_pickle=False)
        for member in archive.namelist()
        if member.endswith(".npy")
    }
    if index["version"] == 1:
        _upgrade_format_1(index["model"])
    return _try_out(RecordReader(arrays).read(index["model"]))


def _upgrade_format_1(record: Any) -> None:
    """Give a record of format 1, and all those inside it, the keys that format 2 added, with their old meaning."""
    if isinstance(record, dict) and {"kind", "categories", "day_first"} <= record.keys():
        record.update(year_first=False, first_year=1930, levels=[], missing=[], label="")
    if isinstance(record, dict) and record.get("type") == "calibration":
        record.update(grouped=False)
    for part in record.values() if isinstance(record, dict) else record if isinstance(record, list) else ():
        _upgrade_format_1(part)


def _try_out(model: Any) -> Any:
    """Parts that do not belong together should fail here, and not at some later use."""
    schema = model.schema_
    with warnings.catch_warnings(action="ignore"):
        model.answer(Cells(2, {name: np.full(2, np.nan) for name in schema.columns}))
    return model


def _is_model(record: Any) -> bool:
    return isinstance(record, dict) and record["type"] in ("estimator", "rules", "fuzzy system")


def _check_size(sizes: dict[str, int], name: str) -> None:
    if sizes.get(INDEX, 0) > MAX_JSON or sum(sizes.values()) > MAX_BYTES:
        raise ModelFileError(f"{name} unpacks to more than a model file may: 128 MiB of JSON, and 4 GiB in all.")
