"""`dagan run`, and the commands that stop after one of its stages."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from dagan.cli.options import Json, run_options, taking
from dagan.cli.terminal import say, show_table, working

if TYPE_CHECKING:
    from dagan.tasks.config.settings import RunSettings
    from dagan.tasks.config.workspace import Workspace
    from dagan.tasks.report.result import RunResult
    from dagan.tasks.validate.batch_log import Rejected

_MOST_COLUMNS = 30


@taking(run_options)
def run(workspace: "Workspace", settings: "RunSettings", as_json: Json = False) -> None:
    """Adapt a classifier to the targets' gaps, register it, and promote it if it is better.

    Example: dagan run --source train.csv --label outcome --target clinic=clinic.csv
    """
    with flows_ready(workspace, settings, registering=True):
        from dagan.flows.retrain import retrain

        result = retrain(settings)
    if as_json:
        print(result.model_dump_json(indent=2))
    else:
        show_result(result)


@taking(run_options)
def validate(
    workspace: "Workspace",
    settings: "RunSettings",
    save_suite: Annotated[
        Path | None, Option(metavar="FILE", help="Write the suite as JSON, to edit and pass back with --suite.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check each batch against expectations derived from the source."""
    with flows_ready(workspace, settings):
        from dagan.flows.retrain import validate_targets

        data = validate_targets(settings)
        if save_suite:
            from dagan.tasks.validate.batches import SUITE
            from dagan_core.tables.atomic import replace_text

            replace_text(save_suite, data.rules.suite.read(SUITE).decode())
    if as_json:
        _print_json(
            data.rejected,
            batches=[
                {"target": b.target, "file": b.file.location, "verdict": b.verdict.model_dump(mode="json")}
                for b in data.batches
            ],
        )
        return
    for batch in data.batches:
        verdict = batch.verdict
        outcome, style = (f"{verdict.rows:,} rows accepted", "green") if verdict.accepted else ("rejected", "red")
        say(f"{batch.target}: {batch.file.location}: {outcome}", style)
        for cause in [finding.message for finding in verdict.failures] or filter(None, [verdict.cause]):
            say(f"  {cause}")
        for finding in verdict.warnings:
            say(f"  warning: {finding.message}", "yellow")


@taking(run_options)
def profile(workspace: "Workspace", settings: "RunSettings", as_json: Json = False) -> None:
    """Show how each target's gaps and values differ from the source's."""
    with flows_ready(workspace, settings):
        from dagan.flows.retrain import profile_targets
        from dagan_core.profile.results import ShiftProfile

        data, entries = profile_targets(settings)
        profiles = {name: entry.result(ShiftProfile) for name, entry in entries.items()}
    if as_json:
        targets = {n: p.model_dump(mode="json", exclude={"source_map", "target_map"}) for n, p in profiles.items()}
        _print_json(data.rejected, targets=targets)
        return
    for name, shift in profiles.items():
        rows = [
            (
                column.name,
                f"{column.source.rate:.0%}",
                f"{column.target.rate:.0%}",
                f"{100 * column.change:+.0f}" if column.significant else "",
                column.evidence,
            )
            for column in shift.ranked[:_MOST_COLUMNS]
        ]
        title = f"{name}: the missing rate changed in {len(shift.changed)} of {len(shift.columns)} columns"
        show_table(["Column", "Source", "Target", "Points", "Evidence, not proof"], rows, title)
        say(shift.finding)
        if len(shift.columns) > _MOST_COLUMNS:
            say(f"--json shows the other {len(shift.columns) - _MOST_COLUMNS} columns.")
        for block in shift.target_blocks:
            say(f"Missing together in {block.rate:.0%} of rows: {', '.join(block.columns)}")
    show_rejected(data.rejected)


@taking(run_options)
def augment(
    workspace: "Workspace",
    settings: "RunSettings",
    out: Annotated[
        Path | None, Option(metavar="FILE", help="In the format that its suffix names. Default: a file in the home.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write the labelled source, completed and re-masked like each target, to train any model on.

    With several targets the table holds one copy of the source for each, named in the column `dagan_target`.
    """
    from dagan.tasks.runtime.home import slug
    from dagan_core.tables.writing import check_writable

    out = out or workspace.home.folder("augmented") / f"{slug(settings.model)}.parquet"
    check_writable(out)
    with flows_ready(workspace, settings):
        from dagan.flows.retrain import augment_for_targets
        from dagan.tasks.export import export_augmented

        data, entries = augment_for_targets(settings)
        rows, scores = export_augmented(data.source, entries, out)
    if as_json:
        targets = {name: {"two_sample_auc": auc} for name, auc in scores.items()}
        _print_json(data.rejected, out=str(out), rows=rows, targets=targets)
        return
    say(f"Wrote {rows:,} rows to {out}")
    show_table(["Target", "Two-sample AUC (0.5 is perfect)"], [(name, f"{auc:.3f}") for name, auc in scores.items()])
    show_rejected(data.rejected)


@contextmanager
def flows_ready(workspace: "Workspace", settings: "RunSettings", registering: bool = False) -> Iterator[None]:
    """A block in which to import and run a flow. Prefect must not be imported before its server has been chosen."""
    from dagan.deployments.session import flow_session
    from dagan.tasks.runtime.files import require_inputs

    require_inputs(
        settings.source, settings.suite, settings.inbox, *(each.path for each in (*settings.targets, *settings.labels))
    )
    with working(), flow_session(workspace) as wait_for_server:
        from dagan.tasks.cache.store import Store
        from dagan.tasks.registry.client import connect
        from dagan.tasks.validate.read_ahead import read_ahead

        read_ahead(Store(workspace.store_url), settings)
        if registering:
            connect(workspace.home)
        wait_for_server()
        yield


def show_result(result: "RunResult") -> None:
    say(result.headline, "bold green" if result.promoted else "bold yellow")
    say(result.reason)
    rows = [
        (
            name,
            "trained" if name in result.trained else "cached",
            f"{target.unadapted_auc:.3f}",
            "{:.3f} ({:.3f} to {:.3f})".format(target.estimated_auc, *target.estimated_auc_interval),
            "its labels" if target.basis == "labels" else "an estimate" if target.trusted else "an untrusted estimate",
        )
        for name, target in result.targets.items()
    ]
    show_table(["Target", "Generators", "AUC unadapted", "AUC of this version", "Going by"], rows)
    for note in result.notes:
        say(note, "yellow")
    show_rejected(result.rejected)
    say(f"\nReport: {result.report}")


def show_rejected(rejected: "list[Rejected]") -> None:
    if rejected:
        say("\nRejected, and left out:", "bold red")
    for batch in rejected:
        say(f"  {batch.file}: {batch.cause}")


def _print_json(rejected: "list[Rejected]", **fields: Any) -> None:
    print(json.dumps(fields | {"rejected": [batch.model_dump() for batch in rejected]}, indent=2))
