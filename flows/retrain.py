"""The pipeline: the flow that retrains on demand, and those that stop after one of its stages."""

from collections.abc import Iterator
from contextlib import contextmanager

from prefect import flow

from dagan.flows.execution.failure import emit_failure
from dagan.flows.execution.run_lock import run_lock
from dagan.flows.execution.task_runner import task_runner
from dagan.tasks.augment import augment
from dagan.tasks.cache.stage import finished
from dagan.tasks.cache.store import Entry
from dagan.tasks.config.settings import FROM_CONFIG, RunSettings
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.evaluate import evaluate
from dagan.tasks.inbox.plan import InboxPlan, note_training, plan_on_demand
from dagan.tasks.profile import profile
from dagan.tasks.register import register
from dagan.tasks.registry.registry import Registry
from dagan.tasks.registry.tracking import tracked_run
from dagan.tasks.report.publish import Results, report
from dagan.tasks.report.result import RunResult
from dagan.tasks.retrain import fit_unadapted, retrain_models
from dagan.tasks.review import review_inputs
from dagan.tasks.train_generators import train_generators
from dagan.tasks.validate.batch_log import with_known_name
from dagan.tasks.validate.checking import Checked, check
from dagan.tasks.validate.run import Validated, validate


@flow(name="retrain", task_runner=task_runner(), on_failure=[emit_failure], on_crashed=[emit_failure])
def retrain(settings: RunSettings = FROM_CONFIG) -> RunResult:
    """Adapt the classifier to the targets' gaps and register it. It becomes champion only if it is better."""
    with _on_demand(settings) as (workspace, settings, plan):
        return run_stages(workspace, settings, plan)


def run_stages(workspace: Workspace, settings: RunSettings, plan: InboxPlan) -> RunResult:
    """Every stage, in order. Those for each target start at once, and later ones wait for what they need."""
    data = validate(workspace, settings, plan)
    with tracked_run(workspace.home, settings.model) as run:
        registry = Registry.of_kind(workspace.home, settings.model, "classifier")
        profiles = profile(data)
        generators = train_generators(data, settings.training)
        unadapted = fit_unadapted(data, settings.training)
        augmented = augment(data, generators, settings.training)
        models = retrain_models(data, generators, augmented, unadapted, settings.training, data.base_rates)
        with registry.lock():
            comparison = evaluate(data, augmented, models, registry, settings.training.seed)
            doubts = review_inputs(data, settings, models.candidate)
            registration = register(
                registry, run, models.candidate, comparison, doubts, settings, workspace.config.estimator
            )
        results = Results(data, profiles, generators, augmented, models, comparison, registration, plan.causes)
        result = report(run, settings, results)
    note_training(settings, plan, data, doubted=result.outcome in ("held", "worse"))
    return result


@flow(name="validate", task_runner=task_runner())
def validate_targets(settings: RunSettings) -> Checked:
    """Check every batch against the source's expectation suite."""
    with _on_demand(settings) as (workspace, settings, plan):
        return check(workspace, settings, plan)


@flow(name="profile", task_runner=task_runner())
def profile_targets(settings: RunSettings) -> tuple[Validated, dict[str, Entry]]:
    """Describe how each target's gaps differ from the source's."""
    with _on_demand(settings) as (workspace, settings, plan):
        data = validate(workspace, settings, plan)
        return data, finished(profile(data))


@flow(name="augment", task_runner=task_runner())
def augment_for_targets(settings: RunSettings) -> tuple[Validated, dict[str, Entry]]:
    """Train each target's generators, and re-mask the source like it."""
    with _on_demand(settings) as (workspace, settings, plan):
        data = validate(workspace, settings, plan)
        generators = train_generators(data, settings.training)
        augmented = augment(data, generators, settings.training)
        finished(generators)  # so that a failure there is the error that is raised
        return data, finished(augmented)


@contextmanager
def _on_demand(settings: RunSettings) -> Iterator[tuple[Workspace, RunSettings, InboxPlan]]:
    """A block in which this is the model's only run, with its complete settings and the files that it is to use."""
    workspace = Workspace.of_flow()
    settings = with_known_name(workspace.home, workspace.resolve(settings))
    with run_lock(workspace, settings.model):
        yield workspace, settings, plan_on_demand(workspace, settings)
