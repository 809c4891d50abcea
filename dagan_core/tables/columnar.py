"""Parquet and Feather, in the types that they were stored in."""

import re
from collections.abc import Iterator
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.headers import refuse_duplicates
from dagan_core.tables.layout import refuse_width

_CHUNK_CELLS = 4_000_000
_CHUNK_BYTES = 2**26


def read_parquet(stream: IO[bytes]) -> Iterator[pd.DataFrame]:
    """Frames of a few million cells each."""
    try:
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        width, groups = len(file.schema_arrow), map(file.metadata.row_group, range(file.num_row_groups))
        refuse_width(width)
        row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
        rows = min(_CHUNK_CELLS // max(width, 16), _CHUNK_BYTES // (row_bytes + 1) + 1)
        yield from map(_to_frame, file.iter_batches(rows, use_threads=False))
    except (pa.ArrowException, OSError) as error:
        raise _damaged("Parquet", error) from error


def parquet_cells(stream: IO[bytes]) -> int:
    """How many cells the file says that it has."""
    try:
        metadata = pyarrow.parquet.read_metadata(stream)
    except (pa.ArrowException, OSError) as error:
        raise _damaged("Parquet", error) from error
    return int(metadata.num_rows * metadata.num_columns)


def read_feather(stream: IO[bytes]) -> Iterator[pd.DataFrame]:
    """A frame for each stored batch."""
    try:
        file = pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
        refuse_width(len(file.schema))
        yield from (_to_frame(file.get_batch(index)) for index in range(file.num_record_batches))
    except (pa.ArrowException, OSError) as error:
        raise _damaged("Feather", error) from error


def _damaged(form: str, error: Exception) -> InputError:
    return InputError(f"this {form} file is cut off or damaged; copy or write it again. Its reader says: {error}")


def _to_frame(batch: pa.RecordBatch) -> pd.DataFrame:
    refuse_duplicates(batch.schema.names)
    columns = {
        name: _to_series(cells)
        for name, cells in zip(batch.schema.names, batch.columns, strict=True)
        if not re.fullmatch(r"__index_level_\d+__", name)
    }
    return pd.DataFrame(columns, copy=False)


def _to_series(cells: pa.Array) -> pd.Series:
    if cells.null_count and (pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type)):
        # As floats, integers would lose their type, and large ones their last digits.
        nullable = "boolean" if cells.type == pa.bool_() else str(cells.type).replace("u", "U").replace("i", "I")
        return cells.to_pandas(types_mapper=lambda _: pd.api.types.pandas_dtype(nullable))
    return cells.to_pandas()
