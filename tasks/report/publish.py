"""Telling of a run: the report in the home, the MLflow run's record, and the Prefect artifact."""

from dataclasses import dataclass
from importlib import metadata

from prefect import get_run_logger

from dagan.tasks.cache.code_version import code_digest
from dagan.tasks.cache.store import Entry
from dagan.tasks.config.privacy import rows_must_stay
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.register import Registration
from dagan.tasks.registry.tracking import TrackedRun
from dagan.tasks.report import BatchReport, RunReport, TargetReport, escape_markdown
from dagan.tasks.report.render import PAGE, SUMMARY, render
from dagan.tasks.report.result import Rejected, RunResult, TargetResult
from dagan.tasks.retrain import Fitted
from dagan.tasks.runtime.artifacts import show
from dagan.tasks.runtime.home import Home, replace_text, slug
from dagan.tasks.train_generators import Training
from dagan.tasks.validate.batches import SUITE
from dagan.tasks.validate.source import SourceFacts
from dagan_core.evaluation.results import Evaluation, Judgement
from dagan_core.profile.results import MissingnessMap, ShiftProfile


@dataclass(frozen=True)
class Work:
    """What a run's stages stored. `trained` are the targets whose generators were not in the cache."""

    source: Entry
    suite: Entry
    batches: list[BatchReport]
    targets: dict[str, Entry]
    profiles: dict[str, Entry]
    generators: dict[str, Entry]
    augmented: dict[str, Entry]
    unadapted: Entry
    candidate: Entry
    evaluation: Entry
    trained: list[str]


def publish(
    run: TrackedRun, settings: RunSettings, work: Work, registration: Registration, causes: list[str]
) -> RunResult:
    """Write the report everywhere that it belongs, without example rows where they must not go."""
    report, version = _report(settings, work, registration), registration.version.version
    whole = render(report)
    shared = render(report.without_examples()) if rows_must_stay() else whole
    path = Home.current().folder("reports") / f"{slug(settings.model)}-v{version}.html"
    replace_text(path, whole.read(PAGE).decode())

    result = RunResult(
        name=settings.model,
        version=version,
        **registration.decision.model_dump(),
        repeated=registration.repeated,
        report=str(path),
        trained=work.trained,
        rejected=[Rejected(target=each.target, file=each.file, cause=each.verdict.cause) for each in report.rejected],
        targets={name: TargetResult.of(target) for name, target in report.evaluation.targets.items()},
        mlflow_run=run.id,
        unadapted=work.unadapted,
    )
    _track(run, settings, work, report, result)
    run.client.log_text(run.id, shared.read(PAGE).decode(), PAGE)

    notes = [escape_markdown(f"Why it was retrained: {cause}.") for cause in causes]
    links = [f"[MLflow run]({run.url})"] if run.url else []
    footer = " · ".join([*links, escape_markdown(f"Full report: {path}")])
    summary = "\n\n".join([shared.read(SUMMARY).decode(), *notes, footer])
    show(settings.model, "summary", summary)
    get_run_logger().info("%s %s", result.headline, result.reason)
    return result


def _report(settings: RunSettings, work: Work, registration: Registration) -> RunReport:
    """It holds nothing of this run's own, so a repeated run finds it in the cache."""
    source, version, method = work.source.result(SourceFacts), registration.version, settings.training
    targets = {
        name: TargetReport(
            profile=work.profiles[name].result(ShiftProfile),
            augmented=work.augmented[name].result(MissingnessMap),
            **work.generators[name].result(Training).model_dump(exclude={"trials"}),
        )
        for name in work.targets
    }
    return RunReport(
        name=settings.model,
        label=settings.label,
        created=version.created,
        version=version.version,
        champion=registration.compared_with,
        decision=registration.decision,
        evaluation=work.evaluation.result(Evaluation),
        targets=targets,
        batches=work.batches,
        ignored=source.ignored,
        source_rows=source.rows,
        unlabelled_rows=source.unlabelled_rows,
        unadapted_share=work.candidate.result(Fitted).unadapted_share,
        details={
            "Source": settings.source,
            "Method": f"{method.method}, effort {method.effort}, seed {method.seed}",
            "MLflow run": version.run_id or "",
            "DAGAN": metadata.version("dagan"),
        },
    )


def _track(run: TrackedRun, settings: RunSettings, work: Work, report: RunReport, result: RunResult) -> None:
    metrics = _scores("source", report.evaluation.source) | {"unadapted_share": report.unadapted_share}
    curves: dict[str, list[tuple[int, float]]] = {}
    digests = {
        "code": code_digest("dagan.tasks.retrain", "dagan.tasks.validate.source"),
        "source": work.source.identity,
    }
    digests["suite"] = work.suite.identity
    for name, target in report.evaluation.targets.items():
        prefix, training = f"targets/{slug(name)}", report.targets[name]
        metrics |= _scores(prefix, target.judged) | {f"{prefix}/two_sample_auc": target.two_sample_auc}
        if training.kept_step is not None:
            metrics[f"{prefix}/kept_step"] = training.kept_step
        curves |= {f"{prefix}/generators/{curve}": points for curve, points in training.curves.items()}
        digests[prefix] = work.targets[name].identity

    outcome = result.model_dump(include={"version", "promoted", "outcome", "reason", "repeated", "trained"})
    tags = {f"dagan.{name}": value for name, value in outcome.items()}
    run.log(settings.model_dump(mode="json") | {"digest": digests}, metrics, curves, tags)
    run.client.log_text(run.id, work.suite.read(SUITE).decode(), SUITE)
    run.client.log_text(run.id, report.evaluation.model_dump_json(indent=1), "evaluation.json")
    if settings.training.effort == "best" and not result.repeated:
        _track_trials(run, work)


def _track_trials(run: TrackedRun, work: Work) -> None:
    for number, (tried, loss) in enumerate(work.candidate.result(Fitted).trials, start=1):
        run.log_trial(f"classifier-{number}", tried, {"loss": loss})
    for name in work.trained:
        for number, (tried, auc) in enumerate(work.generators[name].result(Training).trials, start=1):
            run.log_trial(f"generators-{slug(name)}-{number}", tried, {"two_sample_auc": auc})


def _scores(prefix: str, judged: Judgement) -> dict[str, float]:
    scores = {
        f"{prefix}/{role}/{metric}": estimate.value
        for role, model in judged.models.items()
        for metric, estimate in model
    }
    auc = judged.candidate.auc
    return scores | {f"{prefix}/candidate/auc_low": auc.low, f"{prefix}/candidate/auc_high": auc.high}
