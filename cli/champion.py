"""The commands that use, show and move a model's champion. None of them starts a server."""

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dagan.cli.options import Json, model_options, scoring_options, taking
from dagan.cli.stages import show_rejected
from dagan.cli.terminal import say, show_table, warn, working

if TYPE_CHECKING:
    from dagan.tasks.config.settings import RunSettings
    from dagan.tasks.config.workspace import Workspace
    from dagan.tasks.registry.promotion import Change
    from dagan.tasks.registry.registry import Registry, Version
    from dagan.tasks.status import Status

_MOST_VERSIONS = 15


@taking(scoring_options)
def predict(
    workspace: "Workspace",
    settings: "RunSettings",
    file: Annotated[str, Argument(metavar="FILE", help="The rows to score, gaps and all.")],
    out: Annotated[str, Option(metavar="FILE", help="Replaced atomically, in the format that its suffix names.")],
    target: Annotated[
        str | None, Option(metavar="NAME", help="The site of the rows, unless a column dagan_target names it.")
    ] = None,
    check: Annotated[bool, Option(help="--no-check scores even values that look like another unit.")] = True,
    as_json: Json = False,
) -> None:
    """Write a table's rows with the champion's `prediction` and one `proba_<class>` column for each class."""
    from dagan.tasks.predict import score_file
    from dagan.tasks.registry.client import reaching_mlflow
    from dagan.tasks.registry.registry import Registry
    from dagan.tasks.runtime.files import require_inputs

    require_inputs(file)
    with working(), reaching_mlflow(workspace.home):
        scored = score_file(Registry.existing(workspace.home, settings.model), file, out, settings.table, target, check)
    if as_json:
        print(scored.model_dump_json(indent=2))
    else:
        say(scored.headline)
    for note in scored.notes:
        warn(note)


@taking(model_options)
def status(workspace: "Workspace", settings: "RunSettings", as_json: Json = False) -> None:
    """Show the champion, each version with its reason, the targets, and the batches that were rejected."""
    from dagan.tasks.status import status_of

    with working():
        found = status_of(workspace.home, settings.model)
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        _show_status(found)


@taking(model_options)
def promote(
    workspace: "Workspace",
    settings: "RunSettings",
    version: Annotated[int | None, Option(metavar="N", help="Promote this version, whatever the gate said.")] = None,
    as_json: Json = False,
) -> None:
    """Approve the challenger, making it champion."""
    from dagan.tasks.registry import promotion

    _move_champion(workspace, settings, lambda registry: promotion.promote(registry, version), as_json)


@taking(model_options)
def rollback(workspace: "Workspace", settings: "RunSettings", as_json: Json = False) -> None:
    """Restore the previous champion. Later runs on the same data do not undo it."""
    from dagan.tasks.registry import promotion

    _move_champion(workspace, settings, promotion.roll_back, as_json)


@taking(model_options)
def retire(
    workspace: "Workspace",
    settings: "RunSettings",
    site: Annotated[str, Argument(metavar="TARGET", help="The site that the model need no longer serve.")],
) -> None:
    """Stop training for a site and judging on it. It comes back if it sends a new batch, or a run names it."""
    from dagan.tasks.registry import promotion
    from dagan.tasks.registry.client import reaching_mlflow
    from dagan.tasks.registry.registry import Registry

    with working(), reaching_mlflow(workspace.home):
        registry = Registry.existing(workspace.home, settings.model)
        promotion.retire(registry, site)
    say(f"Later versions of {registry.name} will not be trained for {site}. The champion stays as it is.")


def _move_champion(
    workspace: "Workspace", settings: "RunSettings", move: "Callable[[Registry], Change]", as_json: bool
) -> None:
    from dagan.deployments.session import emitting_events
    from dagan.tasks.registry.client import reaching_mlflow
    from dagan.tasks.registry.registry import Registry

    home = workspace.home
    with working(), reaching_mlflow(home):
        registry = Registry.existing(home, settings.model, imputers=True)
        with emitting_events(home):
            change = move(registry)
    if as_json:
        print(change.model_dump_json(indent=2))
    else:
        say(change.headline)


def _show_status(found: "Status") -> None:
    if found.champion:
        say(f"{found.name}: version {found.champion} is champion, at models:/{found.name}@champion", "bold")
    else:
        say(f"{found.name} has no champion yet." if found.name else "No model yet. Train one with `dagan run`.", "bold")
    if found.challenger:
        say(f"Version {found.challenger} awaits `dagan promote`.", "yellow")
    if found.retry_at:
        say(f"The last check of the inbox failed. It is tried again from {_local(found.retry_at)}.", "red")
    for server, url in (("Prefect", found.prefect_url), ("MLflow", found.mlflow_url)):
        if url:
            say(f"{server}: {url}")
    if found.versions:
        rows = [
            (each.version, _local(each.created), _standing(each, found), each.withdrawn or each.reason or "")
            for each in found.versions[-_MOST_VERSIONS:]
        ]
        show_table(["Version", "Registered", "Standing", "Reason"], rows)
    if len(found.versions) > _MOST_VERSIONS:
        say(f"--json shows the {len(found.versions) - _MOST_VERSIONS} earlier versions.")
    if found.targets:
        targets = [
            (name, each.batches, f"{each.rows:,}", _local(each.last_batch), "silent" if each.silent else each.due)
            for name, each in found.targets.items()
        ]
        show_table(["Target", "Batches", "Rows", "Last batch", "Note"], targets)
    show_rejected(found.rejected)


def _standing(version: "Version", found: "Status") -> str:
    if version.version in (found.champion, found.challenger):
        return "champion" if version.version == found.champion else "challenger"
    if version.withdrawn or version.promoted:
        return "withdrawn" if version.withdrawn else "former champion"
    return version.outcome or "registered by a user"


def _local(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment else ""
