"""Registering an imputer, judging it against the champion, and recording its run."""

from typing import TYPE_CHECKING

from prefect import task
from prefect.cache_policies import NO_CACHE

from dagan.tasks.impute.pipeline import Filled
from dagan.tasks.impute.result import Imputed
from dagan.tasks.impute.stages import FittedImputer, load_imputer
from dagan.tasks.registry.packaging import packaged_imputer
from dagan.tasks.registry.promotion import hold_for_approval, set_champion
from dagan.tasks.registry.registry import Registry, Version
from dagan.tasks.registry.tracking import TrackedRun
from dagan.tasks.runtime import progress
from dagan.tasks.runtime.events import show
from dagan.tasks.runtime.home import slug
from dagan.tasks.runtime.markdown import escape_markdown
from dagan_core.scoring.errors import InputError
from dagan_core.tables.reading import read_table

if TYPE_CHECKING:
    from dagan_core.imputation import Imputer
    from dagan_core.imputation.comparison import Verdict


@task(name="register-imputer", task_run_name="Register", cache_policy=NO_CACHE, persist_result=False)
def register_imputer(registry: Registry, run: TrackedRun, filled: Filled) -> Imputed:
    """Register the imputer unless it is there, make it champion if it is no worse, and add that to the result."""
    version = _register(registry, run, filled)
    promoted, reason = registry.get_alias("champion") == version.version, version.withdrawn or version.reason
    standing = {"name": registry.name, "version": version.version, "promoted": promoted, "reason": reason}
    return filled.result.model_copy(update=standing)


def _register(registry: Registry, run: TrackedRun, filled: Filled) -> Version:
    with registry.lock(), progress.step("Register"):
        version, champion = registry.find(filled.fitted.identity), registry.get_alias("champion")
        if version and registry.is_settled(version):
            return version
        imputer = load_imputer(filled.fitted)
        outcome, reason = _judge(registry, champion, imputer, filled)
        if outcome == "inconclusive":
            reason += " It is held as challenger, for `dagan promote` with its --name."
        tags = {"outcome": outcome, "reason": reason, "compared_with": champion}
        if version:
            registry.tag(version.version, **tags)
        else:
            outputs = imputer.ensemble_.layout.request.outputs
            description = escape_markdown(f"Fills {', '.join(outputs)}. Takes raw rows, and returns them.")[:5000]
            with packaged_imputer(imputer) as folder:
                version = registry.add(folder, run.id, "imputer", description, key=filled.fitted.identity, **tags)
            for number, trial in enumerate(filled.fitted.result(FittedImputer).trials, 1):
                run.log_trial(f"{number}-{trial['model']}", trial["settings"], {"loss": trial["loss"]})
        if outcome == "inconclusive":
            hold_for_approval(registry, version.version, reason)
        elif outcome != "worse":
            set_champion(registry, version.version, reason)
        return registry.get(version.version)


def _judge(registry: Registry, champion: int | None, imputer: "Imputer", filled: Filled) -> "Verdict":
    from dagan_core.imputation import Imputer
    from dagan_core.imputation.comparison import Verdict, compare

    if champion is None:
        return Verdict("first", "There was no champion yet.")
    try:
        # The one folder in `data` has not had the same name in every release.
        incumbent = registry.load(champion, lambda folder: Imputer.load(next(folder.glob("data/*"), folder)))
    except InputError:
        return Verdict.incomparable("which is not an imputer that this release can load")
    table = read_table(filled.train.location, filled.settings.table)
    filled.train.confirm_unchanged()
    return compare(imputer.ensemble_, incumbent.ensemble_, table)


def record_run(run: TrackedRun, filled: Filled, result: Imputed) -> None:
    """Counts, errors and the names of columns: no cell is among them."""
    settings, quality = filled.settings, filled.quality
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
    summary = [escape_markdown(result.headline), table, *map(escape_markdown, [*result.notes, result.standing]), *link]
    show(settings.model, "imputation", "\n\n".join(summary))
