"""Where the per-target tasks run."""

from contextlib import suppress
from typing import Any, Self, cast

from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from dagan.tasks.cache.store import Store
from dagan.tasks.config.workspace import Workspace
from dagan_core.fitting.cores import available_cores
from dagan_core.scoring.errors import InputError


class _Configured(ThreadPoolTaskRunner[Any]):
    """Prefect asks for a duplicate at the start of each flow run, which is when the config file is read."""

    def duplicate(self) -> Self:
        # The flow itself refuses a broken config file, and so ends as failed rather than crashed.
        with suppress(InputError):
            workspace = Workspace.of_flow()
            if address := workspace.config.operations.dask:
                from dagan.flows.execution.cluster import ClusterTaskRunner

                return cast(Self, ClusterTaskRunner(address, Store(workspace.store_url)))
        return cast(Self, ThreadPoolTaskRunner(max_workers=available_cores()))


def task_runner() -> TaskRunner[Any]:
    """The Dask cluster that the config file names, or else one thread to a core."""
    return _Configured()
