"""Writing a table in the format that its suffix names. The file appears whole or not at all."""

import gzip
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dagan_core.scoring.errors import InputError
from dagan_core.tables.arrow_types import as_arrow_text, in_common_types
from dagan_core.tables.atomic import replacing
from dagan_core.tables.files import Location, prefix_errors, require_bucket, resolve
from dagan_core.tables.formats import GZIP_SUFFIXES, suffix_of
from dagan_core.tables.overwriting import beside_the_table, sheet_name
from dagan_core.tables.passwords import hide_password
from dagan_core.tables.settings import TableSettings
from dagan_core.tables.xlsx import write_xlsx

_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".feather", ".arrow", ".jsonl", ".ndjson", ".json", ".xlsx")
_CHUNK_CELLS = 4_000_000


def check_writable(location: Location, settings: TableSettings | None = None) -> None:
    """Refuse a place that `write_table` would refuse, before any work is done for it.

    That includes a file which holds more than a table, when read with `settings`.
    """
    system, path = resolve(location)
    with prefix_errors(location):
        if system.isdir(path):
            raise InputError("this is a folder. Give the name of a file.")
        if suffix_of(location) not in _SUFFIXES:
            raise InputError(f"the suffix names no format that can be written. Use one of {', '.join(_SUFFIXES)}.")
        if isinstance(system, LocalFileSystem):
            folder = next(parent for parent in Path(path).parents if parent.exists())
            if not folder.is_dir() or not os.access(folder, os.W_OK):
                raise InputError(f"it cannot be written, because {folder} is not a folder that you may write to.")
        else:
            require_bucket(location)
        if system.exists(path) and (lost := beside_the_table(os.fspath(location), settings or TableSettings())):
            raise InputError(
                f"writing a table over this file would lose what else it holds: {'; '.join(lost)}. "
                "Give another name for the output."
            )


def write_table(rows: pd.DataFrame | Iterable[pd.DataFrame], location: Location) -> None:
    """Write a frame, or frames with the same columns, without the index. CSV is UTF-8 with commas."""
    check_writable(location)
    suffix = suffix_of(location)
    chunks = chain.from_iterable(map(_slices, [rows] if isinstance(rows, pd.DataFrame) else rows))
    with _output_stream(location) as stream:
        if suffix in (".csv", ".tsv"):
            _write_delimited(chunks, stream, "," if suffix == ".csv" else "\t")
        elif suffix == ".xlsx":
            write_xlsx(chunks, stream, hide_password(os.fspath(location)), sheet_name(os.fspath(location)) or "table")
        else:
            with in_common_types(chunks) as (schema, tables):
                if suffix in (".jsonl", ".ndjson", ".json"):
                    _write_json(tables, stream, as_list=suffix == ".json")
                else:
                    _write_columnar(schema, tables, stream, as_parquet=suffix in (".parquet", ".pq"))


def _slices(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    step = _CHUNK_CELLS // max(frame.shape[1], 16)
    return (frame.iloc[start : start + step] for start in range(0, len(frame) or 1, step))


@contextmanager
def _output_stream(location: Location) -> Iterator[IO[bytes]]:
    """A stream whose bytes replace the file if the block ends without an error."""
    system, path = resolve(location)
    with ExitStack() as stack:
        partial = stack.enter_context(
            replacing(Path(path)) if isinstance(system, LocalFileSystem) else _uploading(system, path)
        )
        stream: IO[bytes] = stack.enter_context(partial.open("wb"))
        if path.lower().endswith(GZIP_SUFFIXES):
            stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 4, stream, mtime=0)))
        yield stream


@contextmanager
def _uploading(system: AbstractFileSystem, path: str) -> Iterator[Path]:
    """A local file that is uploaded if the block ends without an error. An object store shows only whole uploads."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "table")
        system.put_file(str(Path(folder, "table")), path)


def _write_delimited(chunks: Iterable[pd.DataFrame], stream: IO[bytes], separator: str) -> None:
    for number, chunk in enumerate(chunks):
        if not number:
            stream.write(_lines([pa.array([str(name)], pa.large_string()) for name in chunk.columns], separator))
        stream.write(_lines([as_arrow_text(cells) for _, cells in chunk.items()], separator))


def _lines(columns: list[pa.Array], separator: str) -> bytes:
    """Rows of CSV. Arrow's own writer would quote every text, and pandas' takes ten times as long."""

    def join(*parts: Any, by: str = "") -> pa.Array:
        texts = [pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, by)]
        return pc.binary_join_element_wise(*texts)

    def quoted(cells: pa.Array) -> pa.Array:
        cells = cells.fill_null("")
        # One search of all the column's bytes is far quicker than one of each cell, and most columns need no quote.
        text = bytes(cells.buffers()[2] or b"")
        if len(columns) > 1 and not any(mark in text for mark in f'"\r\n{separator}'.encode()):
            return cells
        # A row of one empty cell would be a blank line, which readers skip.
        needed = pc.match_substring_regex(cells, f'["\r\n{separator}]' + ("|^$" if len(columns) == 1 else ""))
        return pc.if_else(needed, join('"', pc.replace_substring(cells, '"', '""'), '"'), cells)

    return b"".join(join(join(*map(quoted, columns), by=separator), "\n").cast(pa.large_binary()).to_pylist())


def _write_columnar(schema: pa.Schema, tables: Iterable[pa.Table], stream: IO[bytes], as_parquet: bool) -> None:
    writer = pyarrow.parquet.ParquetWriter(stream, schema) if as_parquet else pa.ipc.new_file(stream, schema)
    with writer:
        for table in tables:
            writer.write_table(table)


def _write_json(tables: Iterable[pa.Table], stream: IO[bytes], as_list: bool) -> None:
    records = (record for table in tables for batch in table.to_batches(10_000) for record in batch.to_pylist())
    stream.write(b"[\n" if as_list else b"")
    for number, record in enumerate(records):
        before = (",\n" if as_list else "\n") if number else ""
        stream.write((before + json.dumps(record, ensure_ascii=False, default=str)).encode())
    stream.write(b"\n]\n" if as_list else b"\n")
