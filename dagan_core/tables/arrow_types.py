"""Raw cells as Arrow columns, for formats that want one type to a column."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dagan_core.scoring.parsing.cells import cell_text
from dagan_core.tables.untyped import FRACTION, INTEGER, is_untyped

_TEXT = pa.large_string()


def as_arrow(cells: pd.Series) -> pa.Array:
    """The cells in their own type, or as text if they have several."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object)
    try:
        array = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([_text(cell) for cell in cells.tolist()], _TEXT)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return array.cast(_TEXT) if pa.types.is_string(array.type) else array


def as_arrow_text(cells: pd.Series) -> pa.Array:
    """The cells as CSV spells them. Text is not touched."""
    if cells.dtype == object:
        return pa.array([_text(cell) for cell in cells.tolist()], _TEXT)
    return _spelled(as_arrow(cells))


def _text(cell: Any) -> str | None:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return cell if isinstance(cell, str) else cell_text(cell)


def _spelled(array: pa.Array) -> pa.Array:
    if pa.types.is_large_string(array.type) or pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        return array.cast(_TEXT)
    codes, values = pd.factorize(array.to_pandas()) if not pa.types.is_nested(array.type) else (None, array.to_pylist())
    texts = pa.array([_text(value) for value in values], _TEXT)
    return texts if codes is None else texts.take(pa.array(codes, mask=codes < 0))


@contextmanager
def in_common_types(chunks: Iterable[pd.DataFrame]) -> Iterator[tuple[pa.Schema, Iterator[pa.Table]]]:
    """The chunks as tables of one schema. They wait on disk, since the last chunk may still change a column's type.

    Text from a format without types becomes numbers if every cell of the column plainly is one.
    """
    seen: dict[str, set[pa.DataType]] = {}
    empty: dict[str, pa.DataType] = {}
    with tempfile.TemporaryFile() as spool:
        starts = []
        for chunk in chunks:
            table = pa.table({str(name): as_arrow(cells) for name, cells in chunk.items()})
            for name, column in zip(table.column_names, table.columns, strict=True):
                empty[name] = column.type
                seen.setdefault(name, set())
                if column.null_count < len(column):
                    seen[name].add(_plain_type(column) if is_untyped(chunk) else column.type)
            starts.append(spool.tell())
            with pa.ipc.new_stream(spool, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
                writer.write_table(table)
        schema = pa.schema({name: _common_type(types or {empty[name]}) for name, types in seen.items()})

        def tables() -> Iterator[pa.Table]:
            for start in starts:
                spool.seek(start)
                table = pa.ipc.open_stream(spool).read_all()
                yield pa.table(
                    [_cast(table[field.name].combine_chunks(), field.type) for field in schema], schema=schema
                )

        yield schema, tables()


def _plain_type(column: pa.ChunkedArray) -> pa.DataType:
    if column.type == _TEXT:
        plain = {pa.int64(): INTEGER, pa.float64(): f"{INTEGER}|{FRACTION}", pa.bool_(): "True|False"}
        for number_type, pattern in plain.items():
            if pc.all(pc.match_substring_regex(column, f"^({pattern})$")).as_py():
                return number_type
    return column.type


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    try:
        return pa.unify_schemas([pa.schema({"": one}) for one in types], promote_options="permissive").field(0).type
    except pa.ArrowException:
        return _TEXT


def _cast(array: pa.Array, wanted: pa.DataType) -> pa.Array:
    if array.null_count == len(array):
        return pa.nulls(len(array), wanted)
    return _spelled(array) if wanted == _TEXT else array.cast(wanted, safe=False)
