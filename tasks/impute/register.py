"""Registering an imputer, and recording its run."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from dagan.tasks.cache.store import Entry
from dagan.tasks.config.impute_settings import ImputeSettings
from dagan.tasks.impute.result import Imputed, Quality
from dagan.tasks.impute.stages import FittedImputer, load_imputer
from dagan.tasks.registry.packaging import packaged_imputer
from dagan.tasks.registry.promotion import set_champion
from dagan.tasks.registry.registry import Registry
from dagan.tasks.registry.tracking import TrackedRun
from dagan.tasks.runtime import progress
from dagan.tasks.runtime.events import show
from dagan.tasks.runtime.home import slug
from dagan.tasks.runtime.markdown import escape_markdown


@task(name="register-imputer", task_run_name="Register", cache_policy=NO_CACHE, persist_result=False)
def register_imputer(registry: Registry, run: TrackedRun, fitted: Entry) -> int:
    """Register the imputer unless it is there, and make a new version champion.

    There is no gate: two imputers seldom share held-out cells, or even columns, on which to be compared.
    """
    with registry.lock(), progress.step("Register"):
        version = registry.find(fitted.identity)
        if version is None:
            imputer = load_imputer(fitted)
            request = imputer.ensemble_.layout.request
            description = escape_markdown(f"Fills {', '.join(request.outputs)}. Takes raw rows, and returns them.")
            with packaged_imputer(imputer) as folder:
                version = registry.add(folder, run.id, "imputer", description[:5000], key=fitted.identity)
            for number, trial in enumerate(fitted.result(FittedImputer).trials, 1):
                run.log_trial(f"{number}-{trial['model']}", trial["settings"], {"loss": trial["loss"]})
        if version.promoted is None:
            set_champion(registry, version.version, "It is the newest imputer of this name.")
    return version.version


def record_run(run: TrackedRun, settings: ImputeSettings, quality: Quality, result: Imputed) -> None:
    """Counts, errors and the names of columns: no cell is among them."""
    metrics = {
        f"columns/{slug(name)}/{metric}": value
        for name, column in [*quality.columns.items(), *result.columns.items()]
        for metric, value in column
        if isinstance(value, int | float)
    }
    run.log(settings.model_dump(mode="json"), metrics, tags={"dagan.version": result.version})
    run.client.log_text(run.id, quality.model_dump_json(indent=1), "quality.json")
    headers, rows = result.as_table()
    lines = [" | ".join(["", *map(escape_markdown, row), ""]).strip() for row in (headers, *rows)]
    table = "\n".join([lines[0], "|---|--:|--:|--:|--:|---|", *lines[1:]])
    link = [f"[MLflow run]({run.url})"] if run.url else []
    summary = [escape_markdown(result.headline), table, *map(escape_markdown, result.notes), *link]
    show(settings.model, "imputation", "\n\n".join(summary))
