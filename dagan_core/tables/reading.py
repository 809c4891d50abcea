"""The one reader: any supported file, a folder of them or a SQL query, as raw rows."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager

import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote, row_name
from dagan_core.scoring.parsing.headers import list_names, match_headers
from dagan_core.tables.batches import is_dataset, is_folder, list_batches
from dagan_core.tables.columnar import feather_batches, parquet_batches, parquet_cells, to_frames
from dagan_core.tables.delimited import read_delimited
from dagan_core.tables.files import Location, as_text, is_sql, open_bytes, prefix_errors, resolve
from dagan_core.tables.formats import FORMATS, format_of, suffix_of
from dagan_core.tables.limits import MAX_CELL_CHARACTERS, MAX_TABLE_BYTES
from dagan_core.tables.partitions import read_dataset
from dagan_core.tables.passwords import detach_password, hide_password
from dagan_core.tables.records import read_json
from dagan_core.tables.settings import TableSettings
from dagan_core.tables.sql import read_sql
from dagan_core.tables.statistical import read_statistical
from dagan_core.tables.untyped import is_untyped, mark_untyped
from dagan_core.tables.workbooks import ALL_SHEETS, read_workbook

# Enough of a file to name its format, past the comments that open an ARFF file.
_SIGNATURE_BYTES = 2**15


def read_table(location: Location, settings: TableSettings | None = None) -> pd.DataFrame:
    """A file, a query, or the files of a folder one under the other, with cells as they were written.

    Text formats give `str` columns in which only an empty cell is missing; `Schema.coerce` gives them their meaning.
    """
    location, settings = detach_password(os.fspath(location)), settings or TableSettings()
    files = _tables(location, settings)
    _refuse_size(location, sum(_declared_size(file, settings) for file in files))
    header: list[str] = []
    chunks, size = [], 0
    for file in files:
        for chunk in _matched(file, settings, header):
            chunks.append(chunk)
            size += chunk.memory_usage().sum()
            _refuse_size(location, size)
    table = pd.concat(chunks, ignore_index=True)
    return mark_untyped(table) if any(map(is_untyped, chunks)) else table


def read_chunks(location: Location, settings: TableSettings | None = None) -> Iterator[pd.DataFrame]:
    """The rows of `read_table` in frames of bounded size, all with the same columns, and an index that runs on."""
    location, settings = detach_password(os.fspath(location)), settings or TableSettings()
    files = _tables(location, settings)
    header: list[str] = []
    for file in files:
        growing = _may_gain_columns(file, settings)
        if growing or len(files) > 1:
            for _ in _matched(file, settings, header):
                if not growing:
                    break
    rows = 0
    for file in files:
        for chunk in _matched(file, settings, header):
            yield chunk.reindex(columns=header).set_axis(pd.RangeIndex(rows, rows + len(chunk)))
            rows += len(chunk)


def _tables(location: str, settings: TableSettings) -> list[str]:
    """The files, queries and partitioned folders that a location stands for."""
    with prefix_errors(location), _explaining(settings):
        tables = []
        for batch in list_batches(location):
            if batch == location or not is_folder(batch):
                tables.append(batch)
            elif settings.subfolders or suffix_of(batch) in FORMATS:
                tables += _tables(batch, settings)
            else:
                raise InputError(
                    f"its subfolder {quote(batch.rpartition('/')[2])} holds tables too. Give the setting subfolders = "
                    "true to read them, or begin the subfolder's name with _ to leave them out."
                )
        if not tables:
            raise InputError(f"the folder holds no table. Expected files named {', '.join(FORMATS)}.")
    return tables


def _may_gain_columns(file: str, settings: TableSettings) -> bool:
    """A later JSON object, sheet or part may bring a new column. Elsewhere the first rows have them all."""
    if is_sql(file):
        return False
    form = FORMATS.get(suffix_of(file))
    return form == "json" or (form == "workbook" and settings.sheet == ALL_SHEETS) or is_dataset(file)


def _declared_size(file: str, settings: TableSettings) -> int:
    """About the bytes that a file's table takes, as far as can be told without reading it."""
    if is_sql(file) or is_folder(file):
        return 0
    with prefix_errors(file), _explaining(settings):
        if FORMATS.get(suffix_of(file)) == "parquet":
            with open_bytes(file) as stream:
                return 8 * parquet_cells(stream)
        system, path = resolve(file)
        return int(system.size(path))


def _refuse_size(location: str, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise InputError(
            f"{location}: the table takes more than the limit of {MAX_TABLE_BYTES >> 30} GiB in memory. "
            "Use a sample of its rows."
        )


def _matched(file: str, settings: TableSettings, header: list[str]) -> Iterator[pd.DataFrame]:
    """A file's chunks, with columns spelled as in `header`, which gains those that are new."""
    rows = 0
    with prefix_errors(file), _explaining(settings), closing(_read(file, settings)) as chunks:
        for chunk in chunks:
            if chunk.empty:
                continue
            names, earlier = chunk.columns.tolist(), list(header)
            positions = match_headers(names, earlier)
            if (not rows or settings.sheet == ALL_SHEETS) and 2 * len(positions) < min(len(earlier), len(names)):
                raise InputError(
                    f"this looks like another table than those before it: it has {list_names(names)}, and they "
                    f"have {list_names(earlier)}. Move it elsewhere."
                )
            for name, position in positions.items():
                names[position] = name
            known = set(header)
            header += [name for name in names if name not in known]
            chunk = chunk.set_axis(names, axis=1).set_axis(pd.RangeIndex(rows, rows + len(chunk)))
            _refuse_long_cells(chunk)
            rows += len(chunk)
            yield chunk
        if not rows:
            raise InputError("the table has no rows.")


def _read(location: str, settings: TableSettings) -> Generator[pd.DataFrame, None, None]:
    if is_sql(location):
        yield from read_sql(location)
    elif is_folder(location):
        yield from read_dataset(location, lambda part: _read_file(part, settings))
    else:
        yield from _read_file(location, settings)


def _read_file(file: str, settings: TableSettings) -> Iterator[pd.DataFrame]:
    with open_bytes(file) as stream:
        if not (start := stream.read(_SIGNATURE_BYTES)):
            raise InputError("the file is empty.")
        stream.seek(0)
        match format_of(file, start):
            case "parquet":
                yield from to_frames(parquet_batches(stream))
            case "feather":
                yield from to_frames(feather_batches(stream))
            case "workbook":
                yield from read_workbook(stream, file, settings)
            case "statistical":
                yield from read_statistical(stream, suffix_of(file), settings)
            case "json":
                with as_text(stream, settings) as text:
                    yield from read_json(text)
            case "text":
                with as_text(stream, settings) as text:
                    yield from read_delimited(text, settings, left_out=[])


@contextmanager
def _explaining(settings: TableSettings) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        near = ""
        if isinstance(error, UnicodeDecodeError):
            near = f" (near {error.object[max(error.start - 20, 0) : error.end + 10]!r})"
        raise InputError(
            f"its bytes are not {settings.encoding.upper()}{near}. Save it as UTF-8, or give its encoding in the "
            "setting encoding, such as cp1252 or utf-16."
        ) from error
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"the compressed data is cut off or damaged ({error}). Copy it again.") from error
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"it cannot be read: {error.strerror or hide_password(str(error))}.") from error


def _refuse_long_cells(chunk: pd.DataFrame) -> None:
    for name, cells in chunk.items():
        if isinstance(cells.dtype, pd.StringDtype) and cells.array.nbytes > MAX_CELL_CHARACTERS:
            long = (cells.str.len() > MAX_CELL_CHARACTERS).to_numpy(dtype=bool, na_value=False)
            if long.any():
                raise InputError(
                    f"column {quote(name)} has a cell longer than the limit of {MAX_CELL_CHARACTERS:,} characters, "
                    f"in {row_name(chunk.index, int(long.argmax()))}."
                )
