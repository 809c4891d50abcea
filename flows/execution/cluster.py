"""Running tasks on a Dask cluster, once its workers are known to be able to do them."""

from importlib import metadata
from typing import Any

from distributed import Client
from httpx import HTTPError
from prefect.client.orchestration import SyncPrefectClient
from prefect.settings import get_current_settings
from prefect_dask import DaskTaskRunner

from dagan.tasks.cache.code_version import code_digest
from dagan.tasks.cache.store import Store
from dagan.tasks.registry.client import without_password
from dagan.tasks.runtime.errors import ServiceError
from dagan_core.tables.files import resolve

_SECONDS_TO_CONNECT = 10
# Time for a cluster that scales on demand to bring up a machine.
_SECONDS_FOR_A_WORKER = 300


class ClusterTaskRunner(DaskTaskRunner):
    """Connects when the first task is submitted, so a check of the inbox that trains nothing needs no cluster."""

    def __init__(self, address: str, store: Store) -> None:
        super().__init__(address=address, client_kwargs={"timeout": _SECONDS_TO_CONNECT})
        self._store, self._checked = store, False

    def submit(self, *arguments: Any, **options: Any) -> Any:
        if not self._checked:
            self._check_workers(self._connect())
            self._checked = True
        return super().submit(*arguments, **options)

    def _connect(self) -> Client:
        try:
            self.client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except (OSError, ValueError) as error:
            raise ServiceError(
                f"Dask at {self.address} cannot be used: {str(error).rstrip('.')}. "
                "Start its scheduler and workers, or remove `dask` from the config file."
            ) from error
        return self.client

    def _check_workers(self, client: Client) -> None:
        api = get_current_settings().api
        connection = {
            "api": api.url,
            "api_key": api.key and api.key.get_secret_value(),
            "auth_string": api.auth_string and api.auth_string.get_secret_value(),
        }
        for worker, fault in client.run(_fault, _code(), self._store, connection, on_error="return").items():
            if fault:
                raise ServiceError(f"The Dask worker {worker} cannot do the work: {fault}")


def _fault(code: str, store: Store, connection: dict[str, Any]) -> str | None:
    """What keeps the worker that runs this from serving the coordinator. The store holds the source by now."""
    if _code() != code:
        return f"it has DAGAN {_code()}, and the flow has {code}. Install the same on both, and restart the worker."
    fs, path = resolve(store.url)
    if not fs.exists(path):
        return f"it does not see the store, {store.url}. Set `store` to a URL or a folder that all machines share."
    try:
        SyncPrefectClient(**connection).hello()
    except HTTPError as error:
        url = without_password(connection["api"])
        return f"it cannot reach Prefect at {url}: {error}. Set PREFECT_API_URL to a server that all machines reach."
    return None


def _code() -> str:
    stages = ("dagan.tasks.train_generators", "dagan.tasks.augment", "dagan.tasks.profile", "dagan.tasks.retrain")
    return f"{metadata.version('dagan')} ({code_digest(*stages)[:8]})"
