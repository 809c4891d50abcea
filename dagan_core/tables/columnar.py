"""Parquet and Feather, in the types that they were stored in."""

import re
from collections.abc import Iterable, Iterator
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote
from dagan_core.scoring.parsing.headers import refuse_duplicates
from dagan_core.tables.layout import refuse_width

_CHUNK_CELLS = 4_000_000
_CHUNK_BYTES = 2**26


def parquet_batches(stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
    """Batches of a few million cells each."""
    try:
        # In nanoseconds, the INT96 timestamps of Spark and Hive would wrap around outside the years 1677 to 2262.
        file = pyarrow.parquet.ParquetFile(
            stream, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        width, groups = len(file.schema_arrow), map(file.metadata.row_group, range(file.num_row_groups))
        refuse_width(width)
        row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
        rows = min(_CHUNK_CELLS // max(width, 16), _CHUNK_BYTES // (row_bytes + 1) + 1)
        yield from file.iter_batches(rows, use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise _damaged("Parquet", error) from error


def parquet_cells(stream: IO[bytes]) -> int:
    """How many cells the file says that it has."""
    try:
        metadata = pyarrow.parquet.read_metadata(stream)
    except (pa.ArrowException, OSError) as error:
        raise _damaged("Parquet", error) from error
    return int(metadata.num_rows * metadata.num_columns)


def feather_batches(stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
    """The batches as they were stored."""
    try:
        file = pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
        refuse_width(len(file.schema))
        yield from map(file.get_batch, range(file.num_record_batches))
    except (pa.ArrowException, OSError) as error:
        raise _damaged("Feather", error) from error


def _damaged(form: str, error: Exception) -> InputError:
    return InputError(f"this {form} file is cut off or damaged; copy or write it again. Its reader says: {error}")


def to_frames(batches: Iterable[pa.RecordBatch]) -> Iterator[pd.DataFrame]:
    """The batches as frames. Small ones are joined first, since a frame's overhead is that of thousands of rows."""
    held: list[pa.RecordBatch] = []
    cells = size = 0
    for batch in batches:
        if held and not batch.schema.equals(held[0].schema):
            yield _to_frame(held)
            held, cells, size = [], 0, 0
        held.append(batch)
        cells, size = cells + len(batch) * max(batch.num_columns, 16), size + batch.get_total_buffer_size()
        if 2 * cells > _CHUNK_CELLS or 2 * size > _CHUNK_BYTES:
            yield _to_frame(held)
            held, cells, size = [], 0, 0
    if held:
        yield _to_frame(held)


def _to_frame(batches: list[pa.RecordBatch]) -> pd.DataFrame:
    table = pa.Table.from_batches(batches)
    refuse_duplicates(table.column_names)
    refuse_width(table.num_columns)
    columns = {}
    for name, cells in zip(table.column_names, table.columns, strict=True):
        try:
            if not re.fullmatch(r"__index_level_\d+__", name):
                columns[name] = _to_series(cells)
        except (ValueError, OverflowError) as error:
            raise InputError(
                f"column {quote(name)} holds a value that cannot be read, such as a date outside the years 1 to 9999 "
                f"({error}). Correct it, or leave the column out of the file."
            ) from error
    return pd.DataFrame(columns, copy=False)


def _to_series(cells: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_string_view(cells.type):
        cells = cells.cast(pa.large_string())
    if cells.null_count and (pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type)):
        # As floats, integers would lose their type, and large ones their last digits.
        nullable = "boolean" if cells.type == pa.bool_() else str(cells.type).replace("u", "U").replace("i", "I")
        return cells.to_pandas(types_mapper=lambda _: pd.api.types.pandas_dtype(nullable))
    return cells.to_pandas()
