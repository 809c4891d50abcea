"""Where a model stands: its versions, its targets and their batches. `dagan status --json` prints it."""

from datetime import datetime

from pydantic import BaseModel

from dagan.tasks.inbox.state import InboxState
from dagan.tasks.registry.client import has_registry, reaching_mlflow
from dagan.tasks.registry.registry import Registry, Version, registered_names
from dagan.tasks.runtime.files import stamps_of
from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.serving import Serving
from dagan.tasks.validate.batch_log import BatchLog, BatchRecord, Rejected


class TargetStatus(BaseModel):
    """`due` says why a target in the inbox awaits training, and `silent` that it has stopped sending batches."""

    batches: int
    rows: int
    last_batch: datetime | None
    due: str = ""
    silent: bool = False


class Status(BaseModel):
    """`retry_at` is set while the inbox's last check has failed."""

    name: str | None = None
    champion: int | None = None
    challenger: int | None = None
    versions: list[Version] = []
    targets: dict[str, TargetStatus] = {}
    batches: list[BatchRecord] = []
    rejected: list[Rejected] = []
    retry_at: datetime | None = None
    prefect_url: str = ""
    mlflow_url: str = ""


def status_of(home: Home, name: str) -> Status:
    """The model called `name`, or the only one. A model with no version yet still shows its batches."""
    serving = Serving.current(home)
    status = Status(prefect_url=serving.prefect_url, mlflow_url=serving.mlflow_url)
    offered = [log.model for folder in home.root.glob("models/*") if (log := BatchLog.read(folder)).model]
    if has_registry(home):
        with reaching_mlflow(home):
            registered = [*registered_names(home, "classifier"), *registered_names(home, "imputer")]
            if registered and (name in registered or name not in offered):
                registry = Registry.existing(home, name, imputers=True)
                name, status.versions = registry.name, registry.versions()
                status.champion, status.challenger = registry.get_alias("champion"), registry.get_alias("challenger")
    name = name or (offered[0] if len(offered) == 1 else "")
    if not name:
        return status

    inbox = InboxState.read(home.records(name))
    status.name, status.retry_at = name, inbox.retry_at
    # A rejected file that its owner has taken away needs no more attention.
    status.batches = [b for b in BatchLog.read(home.records(name)).batches if b.accepted or stamps_of(b.file)]
    status.rejected = [Rejected(target=b.target, file=b.file, cause=b.cause) for b in status.batches if not b.accepted]
    status.rejected += [each for each in inbox.left_out if stamps_of(each.file)]
    for target in sorted({batch.target for batch in status.batches}):
        own = [batch for batch in status.batches if batch.target == target]
        watched = inbox.targets[target].model_dump(include={"due", "silent"}) if target in inbox.targets else {}
        rows = sum(batch.rows for batch in own if batch.accepted)
        status.targets[target] = TargetStatus(batches=len(own), rows=rows, last_batch=own[-1].seen, **watched)
    return status
