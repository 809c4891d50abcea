"""Publishing a run: the report in the home, the MLflow run's record, and the Prefect artifact."""

from dataclasses import dataclass
from importlib import metadata

from prefect import get_run_logger

from dagan.expectations.verdict import Verdict
from dagan.tasks.cache.code_version import code_digest
from dagan.tasks.cache.stage import Pending, finished, was_computed
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.evaluate import Comparison
from dagan.tasks.register import Registration
from dagan.tasks.registry.tracking import TrackedRun
from dagan.tasks.report.content import BatchReport, RunReport, TargetReport
from dagan.tasks.report.render import PAGE, PLOTS, SUMMARY, plot, render
from dagan.tasks.report.result import RunResult, TargetResult
from dagan.tasks.retrain import Fitted, Models
from dagan.tasks.runtime.events import show
from dagan.tasks.runtime.home import slug
from dagan.tasks.runtime.markdown import escape_markdown
from dagan.tasks.train_generators import Training
from dagan.tasks.validate.batches import SUITE
from dagan.tasks.validate.join import Joined
from dagan.tasks.validate.run import Validated
from dagan.tasks.validate.source import SourceFacts
from dagan_core.evaluation.results import Judgement
from dagan_core.profile.results import MissingnessMap, ShiftProfile
from dagan_core.tables.atomic import replace_text


@dataclass(frozen=True)
class Results:
    """What a run's stages returned. `causes` say what prompted an unattended run."""

    data: Validated
    profiles: dict[str, Pending]
    generators: dict[str, Pending]
    augmented: dict[str, Pending]
    models: Models
    comparison: Comparison
    registration: Registration
    causes: list[str]


def report(run: TrackedRun, settings: RunSettings, results: Results) -> RunResult:
    """Write the report everywhere that it belongs, without example rows where they must not go."""
    workspace, registration = results.data.workspace, results.registration
    content, version = _content(settings, results), registration.version.version
    plots = plot(workspace, content.targets)
    whole = render(workspace, content)
    shared = render(workspace, content.without_examples()) if workspace.rows_must_stay else whole
    path = workspace.home.folder("reports") / f"{slug(settings.model)}-v{version}.html"
    # The saved report records the decision that was made, which a run that decides nothing leaves alone.
    if not (registration.settled and path.exists()):
        replace_text(path, whole.read(PAGE).decode())

    result = RunResult(
        name=settings.model,
        version=version,
        **registration.decision.model_dump(),
        repeated=registration.repeated,
        report=str(path),
        trained=[name for name, pending in results.generators.items() if was_computed(pending)],
        rejected=results.data.rejected,
        notes=results.data.notes,
        targets={
            name: TargetResult.of(target, results.data.targets[name].result(Joined))
            for name, target in content.evaluation.targets.items()
        },
        mlflow_run=run.id,
        unadapted=results.models.unadapted,
    )
    _track(run, settings, results, content, result)
    run.client.log_text(run.id, shared.read(PAGE).decode(), PAGE)

    notes = map(escape_markdown, [*result.notes, *(f"Why it was retrained: {cause}." for cause in results.causes)])
    links = [f"[MLflow run]({run.url})"] if run.url else []
    footer = " · ".join([*links, escape_markdown(f"Full report: {path}")])
    summary = "\n\n".join([shared.read(SUMMARY).decode(), plots.read(PLOTS).decode(), *notes, footer])
    show(settings.model, "summary", summary)
    get_run_logger().info("%s %s", result.headline, result.reason)
    return result


def _content(settings: RunSettings, results: Results) -> RunReport:
    """It holds nothing of this run's own, such as its time, so that it can be cached."""
    data, registration = results.data, results.registration
    profiles, generators, augmented = map(finished, (results.profiles, results.generators, results.augmented))
    source, version, method = data.source.result(SourceFacts), registration.version, settings.training
    targets = {
        name: TargetReport(
            profile=profiles[name].result(ShiftProfile),
            augmented=augmented[name].result(MissingnessMap),
            **generators[name].result(Training).model_dump(exclude={"trials"}),
        )
        for name in data.targets
    }
    return RunReport(
        name=settings.model,
        label=settings.label,
        created=version.created,
        version=version.version,
        champion=registration.compared_with,
        decision=registration.decision,
        evaluation=results.comparison.scores,
        targets=targets,
        batches=[BatchReport(target=b.target, file=b.file.location, verdict=b.verdict) for b in data.batches]
        + [
            BatchReport(target=b.target, file=b.file, verdict=Verdict(accepted=False, rows=0, cause=b.cause))
            for b in data.left_out
        ],
        notes=data.notes,
        standing=("champion" if registration.decision.promoted else "withdrawn") if registration.settled else None,
        ignored=source.ignored,
        source_rows=source.rows,
        repeated_rows=source.copies,
        unlabelled_rows=source.unlabelled_rows,
        unadapted_share=results.models.candidate.result(Fitted).unadapted_share,
        details={
            "Source": settings.source,
            "Method": f"{method.method}, effort {method.effort}, seed {method.seed}",
            "MLflow run": version.run_id or "",
            "DAGAN": metadata.version("dagan"),
        },
    )


def _track(run: TrackedRun, settings: RunSettings, results: Results, content: RunReport, result: RunResult) -> None:
    metrics = _scores("source", content.evaluation.source) | {"unadapted_share": content.unadapted_share}
    curves: dict[str, list[tuple[int, float]]] = {}
    digests = {
        "code": code_digest("dagan.tasks.retrain", "dagan.tasks.validate.source"),
        "source": results.data.source.identity,
    }
    digests["suite"] = results.data.rules.suite.identity
    for name, target in content.evaluation.targets.items():
        prefix, training = f"targets/{slug(name)}", content.targets[name]
        metrics |= _scores(prefix, target.judged) | {f"{prefix}/two_sample_auc": target.two_sample_auc}
        if training.kept_step is not None:
            metrics[f"{prefix}/kept_step"] = training.kept_step
        curves |= {f"{prefix}/generators/{curve}": points for curve, points in training.curves.items()}
        digests[prefix] = results.data.targets[name].identity

    outcome = result.model_dump(include={"version", "promoted", "outcome", "reason", "repeated", "trained"})
    tags = {f"dagan.{name}": value for name, value in outcome.items()}
    run.log(settings.model_dump(mode="json") | {"digest": digests}, metrics, curves, tags)
    run.client.log_text(run.id, results.data.rules.suite.read(SUITE).decode(), SUITE)
    run.client.log_text(run.id, content.evaluation.model_dump_json(indent=1), "evaluation.json")
    if settings.training.effort == "best" and not result.repeated:
        _track_trials(run, results, result.trained)


def _track_trials(run: TrackedRun, results: Results, trained: list[str]) -> None:
    for number, (tried, loss) in enumerate(results.models.candidate.result(Fitted).trials, start=1):
        run.log_trial(f"classifier-{number}", tried, {"loss": loss})
    for name in trained:
        for number, (tried, auc) in enumerate(results.generators[name].result().result(Training).trials, start=1):
            run.log_trial(f"generators-{slug(name)}-{number}", tried, {"two_sample_auc": auc})


def _scores(prefix: str, judged: Judgement) -> dict[str, float]:
    scores = {
        f"{prefix}/{role}/{metric}": estimate.value
        for role, model in judged.models.items()
        for metric, estimate in model
    }
    auc = judged.candidate.auc
    return scores | {f"{prefix}/candidate/auc_low": auc.low, f"{prefix}/candidate/auc_high": auc.high}
