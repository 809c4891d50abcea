"""The one reader: any supported file, or a folder of them, as raw rows."""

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
from dagan_core.tables.columnar import parquet_cells, read_feather, read_parquet
from dagan_core.tables.delimited import read_delimited
from dagan_core.tables.files import (
    FORMATS,
    Location,
    as_text,
    list_batches,
    open_bytes,
    prefix_errors,
    resolve,
    suffix_of,
)
from dagan_core.tables.layout import without_totals
from dagan_core.tables.limits import MAX_CELL_CHARACTERS, MAX_TABLE_BYTES
from dagan_core.tables.records import read_json, read_workbook
from dagan_core.tables.settings import TableSettings
from dagan_core.tables.untyped import is_untyped, mark_untyped


def read_table(location: Location, settings: TableSettings | None = None) -> pd.DataFrame:
    """A file, or the files of a folder one under the other, with cells as they were written.

    Text formats give `str` columns in which only an empty cell is missing; `Schema.coerce` gives them their meaning.
    """
    settings = settings or TableSettings()
    files = _files(location)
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
    settings = settings or TableSettings()
    files = _files(location)
    header: list[str] = []
    for file in files:
        # In JSON any row may bring a new key. Elsewhere a file's first rows have all its columns.
        keyed = FORMATS.get(suffix_of(file)) == "json"
        if keyed or len(files) > 1:
            for _ in _matched(file, settings, header):
                if not keyed:
                    break
    rows = 0
    for file in files:
        for chunk in _matched(file, settings, header):
            yield chunk.reindex(columns=header).set_axis(pd.RangeIndex(rows, rows + len(chunk)))
            rows += len(chunk)


def _files(location: Location) -> list[str]:
    files = list_batches(location)
    if not files:
        raise InputError(
            f"{os.fspath(location)}: the folder holds no table. Expected files named {', '.join(FORMATS)}."
        )
    return files


def _declared_size(file: str, settings: TableSettings) -> int:
    """About the bytes that a file's table takes, as far as can be told without reading it."""
    with prefix_errors(file), _explaining(settings):
        if FORMATS.get(suffix_of(file)) == "parquet":
            with open_bytes(file) as stream:
                return 8 * parquet_cells(stream)
        system, path = resolve(file)
        return int(system.size(path))


def _refuse_size(location: Location, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise InputError(
            f"{os.fspath(location)}: the table takes more than the limit of {MAX_TABLE_BYTES >> 30} GiB in memory. "
            "Use a sample of its rows."
        )


def _matched(file: str, settings: TableSettings, header: list[str]) -> Iterator[pd.DataFrame]:
    """A file's chunks, with columns spelled as in `header`, which gains those that are new."""
    earlier, rows = list(header), 0
    with prefix_errors(file), _explaining(settings), closing(_read_file(file, settings)) as chunks:
        for chunk in chunks:
            if chunk.empty:
                continue
            names = chunk.columns.tolist()
            positions = match_headers(names, earlier)
            if not rows and 2 * len(positions) < min(len(earlier), len(names)):
                raise InputError(
                    f"this looks like another table than the files before it: it has {list_names(names)}, and they "
                    f"have {list_names(earlier)}. Move it out of the folder."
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


def _read_file(file: str, settings: TableSettings) -> Generator[pd.DataFrame, None, None]:
    with open_bytes(file) as stream:
        if not stream.read(1):
            raise InputError("the file is empty.")
        stream.seek(0)
        match FORMATS.get(suffix_of(file), "text"):
            case "parquet":
                yield from read_parquet(stream)
            case "feather":
                yield from read_feather(stream)
            case "workbook":
                yield from without_totals(read_workbook(stream, settings))
            case "json":
                with as_text(stream, settings) as text:
                    yield from read_json(text)
            case "text":
                with as_text(stream, settings) as text:
                    yield from without_totals(read_delimited(text, settings))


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
        raise InputError(f"it cannot be read: {error.strerror or error}.") from error


def _refuse_long_cells(chunk: pd.DataFrame) -> None:
    for name, cells in chunk.items():
        if isinstance(cells.dtype, pd.StringDtype) and cells.array.nbytes > MAX_CELL_CHARACTERS:
            long = (cells.str.len() > MAX_CELL_CHARACTERS).to_numpy(dtype=bool, na_value=False)
            if long.any():
                raise InputError(
                    f"column {quote(name)} has a cell longer than the limit of {MAX_CELL_CHARACTERS:,} characters, "
                    f"in {row_name(chunk.index, int(long.argmax()))}."
                )
