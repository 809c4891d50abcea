"""Reaching MLflow: the home's SQLite store, or whatever `MLFLOW_TRACKING_URI` names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from dagan.tasks.registry.relocation import relocate
from dagan.tasks.runtime.errors import ServiceError
from dagan.tasks.runtime.home import Home

if TYPE_CHECKING:
    from mlflow import MlflowClient

ABSENT = "RESOURCE_DOES_NOT_EXIST"


def tracking_uri(home: Home) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _own_uri(home)


def _own_uri(home: Home) -> str:
    return f"sqlite:///{home.root / 'mlflow.db'}"


def is_server(uri: str) -> bool:
    """Whether `uri` is a tracking server, which chooses where artifacts go, rather than a database."""
    return uri.startswith(("http:", "https:", "databricks"))


def has_registry(home: Home) -> bool:
    """Whether there is anything to connect to. Connecting would create it."""
    return bool(os.environ.get("MLFLOW_TRACKING_URI")) or (home.root / "mlflow.db").exists()


def without_password(uri: str) -> str:
    parts = urlsplit(uri)
    return uri.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)


def connect(home: Home) -> "MlflowClient":
    return _connect(home, tracking_uri(home))


@cache
def _connect(home: Home, uri: str) -> "MlflowClient":
    from mlflow import MlflowClient

    with reaching_mlflow(home), home.lock("mlflow"):
        # Two processes that first open one database would race on creating its tables.
        if not has_registry(home):
            _create_database(home)
        client = MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)
        client.search_registered_models(max_results=1)
        if uri == _own_uri(home):
            relocate(home.root / "mlflow.db", home.root / "mlartifacts")
    return client


def _create_database(home: Home) -> None:
    """Make the tables under another name, since MLflow cannot open a database whose creation was cut short."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    for leftover in home.root.glob(".mlflow-unfinished.db*"):
        leftover.unlink()
    unfinished = home.root / ".mlflow-unfinished.db"
    store = SqlAlchemyStore(f"sqlite:///{unfinished}", home.folder("mlartifacts").as_uri())
    store.engine.dispose()
    unfinished.rename(home.root / "mlflow.db")


@contextmanager
def reaching_mlflow(home: Home) -> Iterator[None]:
    """Word a failure of the server or its database for the person on call."""
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import OperationalError

    try:
        yield
    except (MlflowException, OperationalError) as error:
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        raise ServiceError(
            f"MLflow at {without_password(tracking_uri(home))} failed: {str(cause).splitlines()[0][:300]}. "
            "Finished stages are cached: run again once it is back."
        ) from error
