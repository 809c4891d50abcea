"""Registering a candidate once, and acting on the gate's decision."""

import json
from dataclasses import dataclass

from prefect import task
from prefect.cache_policies import NO_CACHE

from dagan.tasks.cache.store import Entry
from dagan.tasks.config.estimator import EstimatorSettings
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.evaluate import Comparison
from dagan.tasks.registry.packaging import STORED_MODEL, packaged_classifier
from dagan.tasks.registry.promotion import hold_for_approval, set_champion
from dagan.tasks.registry.registry import Registry, Version
from dagan.tasks.registry.tracking import TrackedRun
from dagan.tasks.runtime import progress
from dagan.tasks.runtime.markdown import escape_markdown
from dagan_core.evaluation.gate import decide
from dagan_core.evaluation.results import Decision


@dataclass(frozen=True)
class Registration:
    """What became of a candidate. It is `repeated` if an earlier run had registered it.

    It is `settled` if that run's decision stands: the version is champion, or a person has withdrawn it.
    """

    version: Version
    decision: Decision
    compared_with: int | None
    repeated: bool
    settled: bool = False


@task(name="register", task_run_name="Register", cache_policy=NO_CACHE, persist_result=False)
def register(
    registry: Registry,
    run: TrackedRun,
    candidate: Entry,
    comparison: Comparison,
    doubts: list[str],
    settings: RunSettings,
    estimator: EstimatorSettings | None,
) -> Registration:
    """Register the candidate unless it is there, and promote it if the gate says better and there are no `doubts`."""
    known, scores = registry.find(candidate.identity), comparison.scores
    compared_with = comparison.incumbent.version if comparison.incumbent else None
    if known and registry.is_settled(known):
        return Registration(known, _standing(registry, known), compared_with, repeated=True, settled=True)

    verdict = decide(scores, settings.gate)
    if doubts and (verdict.promoted or verdict.outcome == "held"):
        reason = " ".join([*doubts, "`dagan promote` accepts it.", verdict.reason])
        verdict = Decision(promoted=False, outcome="held", reason=reason)
    tags = {"outcome": verdict.outcome, "reason": verdict.reason, "compared_with": compared_with}
    if known is None:
        with progress.step("Register"):
            version = _add(registry, run, candidate, settings, estimator, comparison, tags)
    else:
        version = known
        # A former champion keeps the record of its promotion, unless it is promoted anew.
        if verdict.promoted or not known.promoted:
            registry.tag(known.version, **tags)

    if verdict.promoted and not settings.require_approval:
        set_champion(registry, version.version, verdict.reason)
    elif verdict.promoted or verdict.outcome == "held":
        hold_for_approval(registry, version.version, verdict.reason)
        if verdict.promoted:
            reason = f"It passed the gate and awaits `dagan promote`. {verdict.reason}"
            verdict = verdict.model_copy(update={"promoted": False, "reason": reason})
    return Registration(version, verdict, compared_with, repeated=known is not None)


def _standing(registry: Registry, version: Version) -> Decision:
    is_champion = registry.get_alias("champion") == version.version
    reason = version.reason if is_champion else f"{version.withdrawn} Only `dagan promote` brings it back."
    return Decision.model_validate({"promoted": is_champion, "outcome": version.outcome, "reason": reason})


def _add(
    registry: Registry,
    run: TrackedRun,
    candidate: Entry,
    settings: RunSettings,
    estimator: EstimatorSettings | None,
    comparison: Comparison,
    tags: dict[str, str | int | None],
) -> Version:
    from dagan_core.scoring.model import Model

    model, targets = candidate.load(Model.load), list(comparison.scores.targets)
    description = escape_markdown(
        f"Predicts {settings.label}, adapted to {', '.join(targets)}. "
        f"Takes raw rows, gaps and all, with the columns {', '.join(model.schema.names)}."
    )
    requirements, own_code = (estimator.requirements, estimator.own_code()) if estimator else ([], None)
    with packaged_classifier(model, requirements, own_code) as folder:
        comparison.provenance.save(folder / STORED_MODEL)
        return registry.add(
            folder,
            run.id,
            "classifier",
            description[:5000],
            key=candidate.identity,
            targets=json.dumps(targets),
            **tags,
        )
