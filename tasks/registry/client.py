"""Reaching MLflow: the home's SQLite store, or whatever `MLFLOW_TRACKING_URI` names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from dagan.tasks.registry.relocation import relocate
from dagan.tasks.runtime.errors import ServiceError
from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.permissions import PRIVATE_FILE
from dagan.tasks.runtime.serving import USER, Serving, is_same_server, password
from dagan_core.scoring.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient

ABSENT = "RESOURCE_DOES_NOT_EXIST"
_REFUSED = "UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED", "PERMISSION_DENIED"


def tracking_uri(home: Home) -> str:
    """Where runs and versions are kept. A setting of MLflow's that cannot work is refused."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or _own_uri(home)
    registry = os.environ.get("MLFLOW_REGISTRY_URI") or uri
    for variable, value in (("MLFLOW_TRACKING_URI", uri), ("MLFLOW_REGISTRY_URI", registry)):
        if value.startswith(("databricks", "uc:")):
            raise InputError(
                f"{variable} names Databricks or Unity Catalog, whose registries DAGAN cannot use. "
                "Unset it, or name an open-source MLflow server."
            )
    # A server refuses a version whose run and files it does not know.
    if registry.rstrip("/") != uri.rstrip("/"):
        raise InputError(
            f"MLFLOW_REGISTRY_URI names {without_password(registry)}, but runs go to {without_password(uri)}, and a "
            "version must be kept beside its run. Unset it, or set MLFLOW_TRACKING_URI to the same."
        )
    return uri


def _own_uri(home: Home) -> str:
    return f"sqlite:///{database_in_url(home.root / 'mlflow.db')}"


def database_in_url(path: Path) -> str:
    """A SQLite file's path as SQLAlchemy reads it in a URL, where `%` and `?` have meanings of their own."""
    return quote(path.as_posix(), safe="/:")


def is_server(uri: str) -> bool:
    """Whether `uri` is a tracking server, which chooses where artifacts go, rather than a database."""
    return uri.startswith(("http:", "https:"))


def has_registry(home: Home) -> bool:
    """Whether there is anything to connect to. Connecting would create it."""
    return tracking_uri(home) != _own_uri(home) or (home.root / "mlflow.db").exists()


def without_password(uri: str) -> str:
    parts = urlsplit(uri)
    return uri.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)


def connect(home: Home) -> "MlflowClient":
    return _connect(home, tracking_uri(home))


@cache
def _connect(home: Home, uri: str) -> "MlflowClient":
    from mlflow import MlflowClient

    if is_server(uri) and is_same_server(uri, Serving.current(home).mlflow_url):
        os.environ["MLFLOW_TRACKING_USERNAME"], os.environ["MLFLOW_TRACKING_PASSWORD"] = USER, password(home)
    with reaching_mlflow(home), home.lock("mlflow"):
        # Two processes that first open one database would race on creating its tables.
        if not has_registry(home):
            _create_database(home)
        client = MlflowClient(uri, uri)
        client.search_registered_models(max_results=1)
        if uri == _own_uri(home):
            relocate(home.root / "mlflow.db", home.root / "mlartifacts")
    home.protect()
    return client


def _create_database(home: Home) -> None:
    """Make the tables under another name, since MLflow cannot open a database whose creation was cut short."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    for leftover in home.root.glob(".mlflow-unfinished.db*"):
        leftover.unlink()
    unfinished = home.root / ".mlflow-unfinished.db"
    unfinished.touch(PRIVATE_FILE)
    store = SqlAlchemyStore(f"sqlite:///{database_in_url(unfinished)}", home.folder("mlartifacts").as_uri())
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
        uri = without_password(tracking_uri(home))
        if getattr(error, "error_code", None) in _REFUSED:
            raise ServiceError(
                f"MLflow at {uri} refused the credentials. "
                "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
            ) from error
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        raise ServiceError(
            f"MLflow at {uri} failed: {str(cause).splitlines()[0][:300]}. "
            "Finished stages are cached: run again once it is back."
        ) from error
