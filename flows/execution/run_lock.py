"""One run at a time for each model, and tidying up after one that was killed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import ClassVar
from uuid import UUID

from filelock import Timeout
from prefect import get_client, get_run_logger
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Crashed

from dagan.tasks.cache.eviction import using_cache
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.registry.client import reaching_mlflow
from dagan.tasks.registry.tracking import close_runs_of
from dagan.tasks.runtime import progress
from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.records import Record
from dagan_core.scoring.errors import InputError


class RunInProgress(Record):
    """The flow run that holds a model's lock. Whoever gets the lock and finds this knows that run to be dead."""

    kind: ClassVar[str] = "running"
    flow_run: UUID | None = None


@contextmanager
def run_lock(workspace: Workspace, model: str) -> Iterator[None]:
    """Wait for the model's other run, if any. A second run of the same inputs then finds everything cached."""
    home = workspace.home
    lock, records = home.lock("run", model), home.records(model)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        get_run_logger().info("Waiting for another run of this model to end.")
        with progress.step("Waiting for another run of this model"):
            lock.acquire()
    try:
        if dead := RunInProgress.read(records).flow_run:
            _mark_killed(home, model, dead)
        RunInProgress(flow_run=flow_run.id).write(records)
        try:
            with using_cache(workspace):
                yield
        except InputError:
            RunInProgress.erase(records)
            raise
        # After a failure, Ctrl-C or SIGTERM the record stays: Prefect or MLflow may not have heard how the run ended.
        RunInProgress.erase(records)
    finally:
        lock.release()


def _mark_killed(home: Home, model: str, dead: UUID) -> None:
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        state = client.read_flow_run(dead).state
        if state and not state.is_final():
            client.set_flow_run_state(dead, Crashed(message="Its process was killed."), force=True)
    with reaching_mlflow(home):
        close_runs_of(home, model, str(dead))
