"""A SQL table or query as a location: a SQLAlchemy URL, then `#table` or `#SELECT ...`. Nothing is ever committed."""

import hashlib
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.headers import refuse_duplicates
from dagan_core.tables import postgres
from dagan_core.tables.files import prefix_errors
from dagan_core.tables.layout import refuse_width
from dagan_core.tables.passwords import attach_password, hide_password
from dagan_core.tables.records import as_column

_QUERY = re.compile(r"[\s(]*(select|with)\b", re.IGNORECASE)
_CHUNK_CELLS = 500_000


def read_sql(location: str) -> Iterator[pd.DataFrame]:
    """The rows in frames of bounded size, as the database streams them."""
    if postgres.is_postgres(location):
        yield from postgres.read_postgres(*_parse(location))
        return
    with _executing(*_parse(location)) as result:
        names = list(result.keys())
        refuse_duplicates(names)
        refuse_width(len(names))
        for rows in result.partitions(_CHUNK_CELLS // max(len(names), 10)):
            yield pd.DataFrame(dict(zip(names, map(as_column, zip(*rows, strict=True)), strict=True)))


def checksum(location: str) -> str:
    """A text that changes when the query's rows or columns do. A database's order of rows does not count."""
    with prefix_errors(location):
        url, selection = _parse(location)
        if postgres.is_postgres(location):
            return repr([selection, postgres.checksum(url, selection)])
        with _executing(url, selection) as result:
            digests = (hashlib.blake2b(pickle.dumps(tuple(row)), digest_size=16).digest() for row in result)
            return repr([selection, list(result.keys()), sum(map(int.from_bytes, digests))])


def _parse(location: str) -> tuple[str, str | list[str]]:
    """The database's URL with its password, and either a query or the parts of a table's name."""
    url, _, selection = attach_password(location).partition("#")
    if not selection.strip():
        raise InputError("this names a database, but no table. Add #TABLE or #SELECT ... to it.")
    return url, selection.rstrip("; \t\r\n") if _QUERY.match(selection) else selection.strip().split(".")


@contextmanager
def _executing(url: str, selection: str | list[str]) -> Iterator[Any]:
    import sqlalchemy

    try:
        address = sqlalchemy.make_url(url)
        if address.get_backend_name() == "sqlite":
            # SQLite would otherwise make a mistyped file.
            file = Path(address.database or "").expanduser().absolute()
            address = address.set(database=file.as_uri(), query={"mode": "ro", "uri": "true"})
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
    except (ImportError, sqlalchemy.exc.NoSuchModuleError) as error:
        raise InputError(f"its database driver is not installed ({error}). Install it with pip.") from None
    except (ValueError, sqlalchemy.exc.ArgumentError):
        raise InputError("this is not a database URL. Write dialect://user:password@host/database#table.") from None
    if isinstance(selection, list):
        selection = "SELECT * FROM " + ".".join(map(engine.dialect.identifier_preparer.quote, selection))
    try:
        with engine.connect() as connection:
            yield connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(selection)
    except sqlalchemy.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", error)).replace(url, hide_password(url))
        raise InputError(f"the database says: {cause}") from None
