"""The formats of table files: those that are read, and those that are refused by name."""

import os
import re
from pathlib import PurePosixPath
from typing import Literal

from dagan_core.scoring.errors import InputError
from dagan_core.tables.passwords import hide_password

Format = Literal["text", "parquet", "feather", "json", "workbook", "statistical"]

FORMATS: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt", ".data", ".dat"), "text"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".feather", ".arrow"), "feather"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt"), "statistical"),
}
GZIP_SUFFIXES = (".gz", ".gzip")

_CONVERT, _UNPACK = "Save the table as CSV or Parquet.", "Unpack it, or compress the table with gzip."
# A format's name, its suffixes, how its bytes begin, and what to do about it.
_UNREAD: list[tuple[str, tuple[str, ...], bytes | None, str]] = [
    ("an ARFF file", (".arff",), rb"(?i)(\s*%.*\n)*\s*@relation\s", _CONVERT),
    ("an Avro file", (".avro",), rb"Obj\x01", _CONVERT),
    ("an ORC file", (".orc",), rb"ORC[\x00-\x08]", _CONVERT),
    ("an HDF5 file", (".h5", ".hdf5", ".hdf"), rb"\x89HDF", _CONVERT),
    ("an R data file", (".rds", ".rda", ".rdata"), rb"RD[AX][23]\n|X\n\0\0", _CONVERT),
    ("a MATLAB file", (".mat",), rb"MATLAB \d\.\d MAT", _CONVERT),
    ("a NumPy file", (".npy", ".npz"), rb"\x93NUMPY", _CONVERT),
    ("a pickle, which could run code", (".pkl", ".pickle"), rb"\x80[\x02-\x05]", _CONVERT),
    ("an Access or dBase database", (".mdb", ".accdb", ".dbf"), None, _CONVERT),
    ("an XML or HTML document", (".xml",), rb"(?i)\s*<(\?xml|!doctype html|html)[\s>]", _CONVERT),
    ("a PDF document", (), rb"%PDF-", _CONVERT),
    ("a SQLite database", (".sqlite", ".sqlite3"), rb"SQLite format 3\0", "Name a table: sqlite:///FILE#TABLE."),
    ("a ZIP archive", (".zip",), rb"PK\x03\x04", f"{_UNPACK} If it is a workbook, give it the suffix .xlsx."),
    ("a tar, 7z or RAR archive", (".tar", ".tgz", ".7z", ".rar"), None, _UNPACK),
    ("compressed by bzip2, xz or Zstandard", (".bz2", ".xz", ".zst"), rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd", _UNPACK),
]
# A file with one of these holds rows, so a folder never passes it over.
TABLE_SUFFIXES = frozenset(FORMATS).union(*(suffixes for _, suffixes, _, _ in _UNREAD))


def suffix_of(location: str | os.PathLike[str]) -> str:
    """The suffix that names the format, in lower case: `.csv` for `a.CSV.gz`."""
    name = PurePosixPath(hide_password(os.fspath(location)).lower())
    return (name.with_suffix("") if name.suffix in GZIP_SUFFIXES else name).suffix


def format_of(location: str, start: bytes) -> Format:
    """The format of a file that begins with `start`. What nothing else claims is text."""
    suffix = suffix_of(location)
    # Hive writes Parquet files without a suffix.
    if suffix not in FORMATS and start.startswith(b"PAR1\x15"):
        return "parquet"
    form = FORMATS.get(suffix, "text")
    if form == "text":
        for name, suffixes, signature, fix in _UNREAD:
            if suffix in suffixes or (signature and re.match(signature, start)):
                raise InputError(f"this is {name}, and that format is not read. {fix}")
    return form
