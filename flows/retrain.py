"""The flow that retrains on demand, and those that stop after one of its stages."""

from dataclasses import dataclass

from prefect import flow

from dagan.flows.adaptation import adapt, start_augmenting, start_generators, start_profiles
from dagan.flows.execution.failure import emit_failure
from dagan.flows.execution.run_lock import run_lock
from dagan.flows.execution.task_runner import task_runner
from dagan.tasks.cache.stage import finished
from dagan.tasks.cache.store import Entry
from dagan.tasks.config.file import resolved
from dagan.tasks.config.settings import FROM_CONFIG, RunSettings
from dagan.tasks.inbox.plan import InboxPlan, note_training, scan_inbox
from dagan.tasks.inbox.scan import scan_whole_files
from dagan.tasks.report.result import RunResult
from dagan.tasks.runtime.home import Home
from dagan.tasks.validate.run import Validated, named_files, validate
from dagan_core.scoring.errors import InputError


@dataclass(frozen=True)
class Inspection:
    """The validated inputs, and each target's entry from the stage at which a flow stopped."""

    data: Validated
    entries: dict[str, Entry]


@flow(name="retrain", task_runner=task_runner(), on_failure=[emit_failure], on_crashed=[emit_failure])
def retrain(settings: RunSettings = FROM_CONFIG) -> RunResult:
    """Adapt the classifier to the targets' gaps and register it. It becomes champion only if it is better."""
    settings = resolved(settings)
    with run_lock(Home.current(), settings.model):
        data, plan = _gather(settings)
        result = adapt(settings, data, causes=[])
        if plan:
            note_training(settings, plan, data)
        return result


@flow(name="validate", task_runner=task_runner())
def validate_targets(settings: RunSettings) -> Inspection:
    """Check every batch against the source's expectation suite."""
    settings = resolved(settings)
    with run_lock(Home.current(), settings.model):
        data, _ = _gather(settings)
        return Inspection(data, {})


@flow(name="profile", task_runner=task_runner())
def profile_targets(settings: RunSettings) -> Inspection:
    """Describe how each target's gaps differ from the source's."""
    settings = resolved(settings)
    with run_lock(Home.current(), settings.model):
        data, _ = _gather(settings)
        return Inspection(data, finished(start_profiles(data)))


@flow(name="augment", task_runner=task_runner())
def augment_for_targets(settings: RunSettings) -> Inspection:
    """Train each target's generators, and re-mask the source like it."""
    settings = resolved(settings)
    with run_lock(Home.current(), settings.model):
        data, _ = _gather(settings)
        training = start_generators(data, settings.training)
        augmenting = start_augmenting(data, training, settings.training)
        finished(training)
        return Inspection(data, finished(augmenting))


def _gather(settings: RunSettings) -> tuple[Validated, InboxPlan | None]:
    if not settings.inbox:
        return validate(settings, named_files(settings)), None
    listing = scan_whole_files(settings)
    if listing is None:
        raise InputError(f"{settings.source}, or another input, is still being written. Run again when it is whole.")
    plan = scan_inbox(settings, listing, on_demand=True)
    return validate(settings, plan.files, plan.rules), plan
