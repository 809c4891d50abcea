"""The pipeline, from validated tables to a registered version."""

from dagan.tasks.augment import augment_source
from dagan.tasks.cache.stage import Pending, finished, was_computed
from dagan.tasks.config.file import current_config
from dagan.tasks.config.privacy import rows_must_stay
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.evaluate import evaluate_candidate
from dagan.tasks.profile import profile_target
from dagan.tasks.register import incumbent_of, register
from dagan.tasks.registry.registry import Registry
from dagan.tasks.registry.tracking import tracked_run
from dagan.tasks.report.publish import Work, publish
from dagan.tasks.report.result import RunResult
from dagan.tasks.retrain import fit_unadapted, retrain_classifier
from dagan.tasks.runtime.home import Home
from dagan.tasks.train_generators import train_generators
from dagan.tasks.validate.run import Validated
from dagan_core.settings import MethodSettings

_RETRAINING_ONLY = {"objective"}
_GENERATORS_ONLY = {"selection", "adversarial", "coupling", "data_generator"}


def adapt(settings: RunSettings, data: Validated, causes: list[str]) -> RunResult:
    """Train, judge, register and report. `causes` say what prompted an unattended run."""
    home, method, estimator = Home.current(), settings.training, current_config().estimator
    with tracked_run(home, settings.model) as run:
        registry = Registry(home, settings.model)
        registry.require_kind("classifier")
        training = start_generators(data, method)
        fitting = fit_unadapted.submit(data.source, _without(method, _RETRAINING_ONLY | _GENERATORS_ONLY), estimator)
        profiling = start_profiles(data)
        augmenting = start_augmenting(data, training, method)
        generators, augmented, unadapted = finished(training), finished(augmenting), fitting.result()
        candidate = retrain_classifier(data.source, data.targets, generators, augmented, unadapted, method, estimator)

        with registry.lock():
            rival = incumbent_of(registry, candidate)
            evaluation = evaluate_candidate(
                data.source, data.targets, augmented, candidate, unadapted, rival, method.seed, rows_must_stay()
            )
            registration = register(registry, run, candidate, evaluation, rival, settings, estimator)

        work = Work(
            source=data.source,
            suite=data.rules.suite,
            batches=[batch.report for batch in data.batches],
            targets=data.targets,
            profiles=finished(profiling),
            generators=generators,
            augmented=augmented,
            unadapted=unadapted,
            candidate=candidate,
            evaluation=evaluation,
            trained=[name for name, pending in training.items() if was_computed(pending)],
        )
        return publish(run, settings, work, registration, causes)


def start_profiles(data: Validated) -> dict[str, Pending]:
    return {name: profile_target.submit(data.source, rows, about=name) for name, rows in data.features.items()}


def start_generators(data: Validated, method: MethodSettings) -> dict[str, Pending]:
    method = _without(method, _RETRAINING_ONLY)
    return {
        name: train_generators.submit(data.source, rows, method, about=name) for name, rows in data.features.items()
    }


def start_augmenting(data: Validated, generators: dict[str, Pending], method: MethodSettings) -> dict[str, Pending]:
    method = _without(method, _RETRAINING_ONLY)
    return {
        name: augment_source.submit(generators[name], data.source, rows, method, about=name)
        for name, rows in data.features.items()
    }


def _without(method: MethodSettings, unused: set[str]) -> MethodSettings:
    """Settings that a stage does not read are left at their defaults, so that changing them does not rerun it."""
    if method.effort != "best":
        unused = unused | {"time_limit"}
    return MethodSettings.model_validate(method.model_dump(exclude=unused))
