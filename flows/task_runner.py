"""Where the per-target tasks run."""

from typing import Any

from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from dagan_core.cores import available_cores


def task_runner() -> TaskRunner[Any]:
    """One task to a core."""
    return ThreadPoolTaskRunner(max_workers=available_cores())
