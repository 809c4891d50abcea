"""Where the per-target tasks run."""

from typing import Any, Self, cast

from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from dagan.tasks.config.file import current_config, current_store
from dagan_core.fitting.cores import available_cores
from dagan_core.scoring.errors import InputError


class _Configured(ThreadPoolTaskRunner[Any]):
    """Prefect asks for a duplicate at the start of each flow run, which is when the config file is read."""

    def duplicate(self) -> Self:
        try:
            address = current_config().operations.dask
        except InputError:
            # The flow itself refuses a broken config file, and so ends as failed rather than crashed.
            address = ""
        return cast(Self, _on_dask(address) if address else ThreadPoolTaskRunner(max_workers=available_cores()))


def task_runner() -> TaskRunner[Any]:
    """The Dask cluster that the config file names, or else one thread to a core."""
    return _Configured()


def _on_dask(address: str) -> TaskRunner[Any]:
    from dagan.flows.execution.cluster import ClusterTaskRunner

    return ClusterTaskRunner(address, current_store())
