"""JSON, and the columns of any format whose cells each have a type of their own."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import IO, Any

import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote
from dagan_core.tables.files import read_line
from dagan_core.tables.layout import refuse_width

_CHUNK_CELLS = 500_000


def read_json(stream: IO[str]) -> Iterator[pd.DataFrame]:
    """A list of objects, or one object a line. A chunk has the keys that its own objects have."""
    listed = stream.read(1_000).lstrip().startswith("[")
    stream.seek(0)
    if listed:
        return _frames((f"item {number:,}", item) for number, item in enumerate(_parse_json(stream.read(), 1), 1))
    lines = enumerate(iter(partial(read_line, stream), ""), 1)
    return _frames((f"line {number:,}", _parse_json(line, number)) for number, line in lines if line.strip())


def _parse_json(text: str, line: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {line + error.lineno - 1:,} is not whole JSON ({error.msg}, at character {error.colno:,}). "
            "Expected one object a line, or a list of objects."
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"line {line:,} cannot be read: {error}.") from error


def _frames(items: Iterable[tuple[str, Any]]) -> Iterator[pd.DataFrame]:
    def objects() -> Iterator[dict[str, Any]]:
        for place, item in items:
            if not isinstance(item, dict) or (item and all(isinstance(cell, dict | list) for cell in item.values())):
                raise InputError(
                    f"{place} is {quote(item)}. Expected an object that holds one row (in pandas, orient=records)."
                )
            yield item

    records = objects()
    for first in records:
        chunk = [first, *islice(records, _CHUNK_CELLS // max(len(first), 10))]
        keys = dict.fromkeys(key for record in chunk for key in record)
        refuse_width(len(keys))
        columns = {key: as_column([record.get(key) for record in chunk]) for key in keys}
        yield pd.DataFrame(columns, index=range(len(chunk)))


def plain_cell(cell: Any) -> Any:
    """A cell of a format that stores every number as a float, and a gap as empty text or NaN."""
    if isinstance(cell, float):
        return None if math.isnan(cell) else int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return None if cell == "" else cell


def as_column(cells: Sequence[Any]) -> pd.Series:
    """Cells in the one dtype that holds them all unchanged, or else as objects."""
    series = pd.Series(cells, dtype=object)
    held = pd.api.types.infer_dtype(series)
    gaps = series.isna().any()
    if held == "date" and any(hasattr(cell, "hour") for cell in cells):
        held = "datetime"
    dtypes = {
        "string": "str",
        "integer": "Int64" if gaps else "int64",
        "boolean": "boolean" if gaps else "bool",
        "datetime": "datetime64[us]",
        **dict.fromkeys(("floating", "mixed-integer-float", "integer-na", "empty"), "float64"),
    }
    try:
        return series.astype(dtypes.get(held, object))
    except (OverflowError, TypeError):
        return series
