"""The flow that retrains on demand, and those that stop after one of its stages."""

from dataclasses import dataclass

from prefect import flow

from dagan.flows.adaptation import adapt, start_augmenting, start_generators, start_profiles
from dagan.flows.failure import announce_failure
from dagan.flows.survey import Plan, note_training, survey
from dagan.flows.task_runner import task_runner
from dagan.flows.validation import Validated, named_files, validate
from dagan.tasks.config import resolved
from dagan.tasks.home import Home
from dagan.tasks.inbox import scan_whole_files
from dagan.tasks.result import RunResult
from dagan.tasks.settings import FROM_CONFIG, RunSettings
from dagan.tasks.sole_run import sole_run
from dagan.tasks.stage import finished
from dagan.tasks.store import Entry
from dagan_core.scoring.errors import InputError


@dataclass(frozen=True)
class Inspection:
    """The validated inputs, and each target's entry from the stage at which a flow stopped."""

    data: Validated
    entries: dict[str, Entry]


@flow(name="retrain", task_runner=task_runner(), on_failure=[announce_failure], on_crashed=[announce_failure])
def retrain(settings: RunSettings = FROM_CONFIG) -> RunResult:
    """Adapt the classifier to the targets' gaps and register it. It becomes champion only if it is better."""
    settings = resolved(settings)
    with sole_run(Home.current(), settings.model):
        data, plan = _gather(settings)
        result = adapt(settings, data, causes=[])
        if plan:
            note_training(settings, plan, data)
        return result


@flow(name="validate", task_runner=task_runner())
def validate_targets(settings: RunSettings) -> Inspection:
    """Check every batch against the source's expectation suite."""
    settings = resolved(settings)
    with sole_run(Home.current(), settings.model):
        data, _ = _gather(settings)
        return Inspection(data, {})


@flow(name="profile", task_runner=task_runner())
def profile_targets(settings: RunSettings) -> Inspection:
    """Describe how each target's gaps differ from the source's."""
    settings = resolved(settings)
    with sole_run(Home.current(), settings.model):
        data, _ = _gather(settings)
        return Inspection(data, finished(start_profiles(data)))


@flow(name="augment", task_runner=task_runner())
def augment_for_targets(settings: RunSettings) -> Inspection:
    """Train each target's generators, and re-mask the source like it."""
    settings = resolved(settings)
    with sole_run(Home.current(), settings.model):
        data, _ = _gather(settings)
        training = start_generators(data, settings.training)
        augmenting = start_augmenting(data, training, settings.training)
        finished(training)
        return Inspection(data, finished(augmenting))


def _gather(settings: RunSettings) -> tuple[Validated, Plan | None]:
    if not settings.inbox:
        return validate(settings, named_files(settings)), None
    listing = scan_whole_files(settings)
    if listing is None:
        raise InputError(f"{settings.source}, or another input, is still being written. Run again when it is whole.")
    plan = survey(settings, listing, on_demand=True)
    return validate(settings, plan.files, plan.rules), plan
