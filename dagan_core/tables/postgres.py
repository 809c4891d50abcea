"""PostgreSQL through ADBC, which streams rows straight into Arrow columns, with no Python object for a cell."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import pandas as pd
import pyarrow as pa

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.headers import refuse_duplicates
from dagan_core.tables.columnar import to_frames
from dagan_core.tables.files import import_extra
from dagan_core.tables.passwords import hide_password

_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://")
# How a column of each type is selected. Any other type, such as an enum or a UUID, comes as the server spells it.
_SELECTED = {
    **dict.fromkeys(("bool", "int2", "int4", "int8", "float4", "float8", "text", "varchar", "time", "bytea"), "{0}"),
    **dict.fromkeys(("date", "timestamp", "timestamptz"), "CASE WHEN isfinite({0}) THEN {0} END"),
    "interval": "extract(epoch FROM {0})::float8",
    "money": "{0}::numeric::text",
}
# A float holds any decimal of this many digits, and a 64-bit integer any whole number of this many.
_FLOAT_DIGITS, _INTEGER_DIGITS = 15, 18


def is_postgres(location: str) -> bool:
    return bool(_SCHEME.match(location))


def read_postgres(url: str, selection: str | list[str]) -> Iterator[pd.DataFrame]:
    """The rows of a query, or of the table whose name has the given parts."""
    with _cursor(url) as cursor:
        query, types = _typed_query(cursor, selection)
        cursor.execute(query)
        for frame in to_frames(cursor.fetch_record_batch()):
            for name, kind in types.items():
                if kind in ("numeric", "money"):
                    frame[name] = _numbers(frame[name])
                elif kind == "interval":
                    frame[name] = pd.to_timedelta(frame[name], unit="s").dt.round("us")
            yield frame


def checksum(url: str, selection: str | list[str]) -> str:
    """The columns, the number of rows and the sum of their hashes. The server computes it, and sends no row."""
    with _cursor(url) as cursor:
        query, types = _typed_query(cursor, selection)
        # A row's hash is linear in those of its cells, so unless it is hashed again, two rows could swap cells unseen.
        # With a seed of 0, a gap and 0.0 would hash alike.
        total = "sum(hashint8extended(hash_record_extended(dagan_row.*, 1), 0))"
        cursor.execute(f"SELECT count(*), {total}::text FROM ({query}) AS dagan_row")
        return repr([types, cursor.fetchone()])


@contextmanager
def _cursor(url: str) -> Iterator[Any]:
    driver = import_extra("adbc_driver_postgresql.dbapi", "postgres", "PostgreSQL")
    url = _SCHEME.sub("postgresql://", url, count=1)
    try:
        with driver.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            yield cursor
    except (driver.Error, pa.ArrowException, OSError) as error:
        # libpq quotes the whole URL when it cannot parse it.
        cause = " ".join(str(error).partition("Query was:")[0].replace(url, hide_password(url)).split())
        raise InputError(f"the database says: {cause}") from None


def _typed_query(cursor: Any, selection: str | list[str]) -> tuple[str, dict[str, str]]:
    """A query whose every column Arrow can hold and the server can hash, and the columns' own types."""
    rows = f"(\n{selection}\n)" if isinstance(selection, str) else ".".join(map(_identifier, selection))
    schema = cursor.adbc_execute_schema(f"SELECT * FROM {rows} AS selection")
    refuse_duplicates(schema.names)
    types = {field.name: field.metadata[b"POSTGRESQL:type"].decode() for field in schema}
    columns = (
        f"{_SELECTED.get(kind, '{0}::text').format(_identifier(name))} AS {_identifier(name)}"
        for name, kind in types.items()
    )
    return f"SELECT {', '.join(columns)} FROM {rows} AS selection", types


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _numbers(texts: pd.Series) -> pd.Series:
    """The text of a `numeric` column as integers or floats where these hold it exactly, or else as decimals."""
    texts = texts.mask(texts.isin(["NaN", "Infinity", "-Infinity"]))
    longest = texts.str.len().max()
    if longest <= _INTEGER_DIGITS and not texts.str.contains(".", regex=False).any():
        return texts.astype("int64[pyarrow]").astype("Int64" if texts.hasnans else "int64")
    if longest > _FLOAT_DIGITS + 1:
        return texts.astype(object).map(Decimal, na_action="ignore")
    return texts.astype("double[pyarrow]").astype("float64")
