"""Keep each kind of file from being written under an ending that names another format."""

from os import PathLike
from pathlib import Path

from granum.messages import InputError

# For each format that granum writes: its name in a message, and its endings, with the usual one first.
FORMATS = {
    "model": ("a model", ".granum .zip"),
    "html": ("a report", ".html .htm"),
    "sql": ("SQL", ".sql .txt"),
    "python": ("Python", ".py .txt"),
    "onnx": ("ONNX", ".onnx"),
    "csv": ("a CSV table", ".csv .txt .dat .data .gz"),
    "tsv": ("a tab-separated table", ".tsv .gz"),
    "json": ("JSON", ".json .txt .gz"),
    "jsonl": ("JSON Lines", ".jsonl .ndjson .gz"),
    "parquet": ("Parquet", ".parquet .pq .gz"),
    "parquet folder": ("a folder of Parquet files", ".parquet .pq"),
}
OTHER_ENDINGS = """
    .xlsx .xlsm .xls .xlsb .ods .numbers .arff .tab .psv .xml .yaml .yml .toml .ini .feather .arrow .ipc
    .orc .avro .sav .zsav .por .dta .sas7bdat .xpt .rds .rda .rdata .mat .h5 .hdf5 .nc .npy .npz .db .sqlite .sqlite3
    .duckdb .mdb .accdb .dbf .pkl .pickle .joblib .skops .pt .pth .safetensors .keras .pmml .fis .fcl .fll .png .jpg
    .jpeg .gif .bmp .tif .tiff .webp .svg .eps .ps .pdf .dcm .doc .docx .odt .rtf .ppt .pptx .odp .md .rst .tex .ipynb
    .r .rmd .sas .js .css .sh .bat .c .cpp .java .exe .tar .tgz .bz2 .xz .zst .lz4 .7z .rar .mp3 .mp4 .wav
"""
KNOWN_ENDINGS = frozenset(OTHER_ENDINGS.split()).union(*(endings.split() for _, endings in FORMATS.values()))


def check_ending(path: str | PathLike[str] | None, form: str) -> None:
    """Raise ValueError if the path's ending names a format other than `form`. An ending that names none will do."""
    name, (noun, endings) = Path(path or "").name, FORMATS[form]
    stem = name.lower().removesuffix(".gz")
    for ending in (Path(stem).suffix, name.lower().removeprefix(stem)):
        if ending in KNOWN_ENDINGS and ending not in endings.split():
            raise InputError(
                f"The ending of {name} names another format, so {noun} is not written there. "
                f"Give it a name that ends in {endings.split()[0]}."
            )
