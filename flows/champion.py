"""The flows that use or move a model's champion."""

from pathlib import Path

from prefect import flow

from dagan.flows.execution.failure import emit_failure
from dagan.tasks.config.privacy import withholding_cells
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.predict import Scored, require_own_output, score_file
from dagan.tasks.registry import promotion
from dagan.tasks.registry.client import reaching_mlflow
from dagan.tasks.registry.promotion import Change
from dagan.tasks.registry.registry import Registry
from dagan.tasks.registry.tracking import TrackedRun, tracked_run
from dagan.tasks.runtime.events import show
from dagan.tasks.runtime.files import absolute
from dagan.tasks.runtime.markdown import escape_markdown
from dagan.tasks.validate.batch_log import with_known_name


@flow(name="score-batch", on_failure=[emit_failure], on_crashed=[emit_failure])
def score_batch(
    file: str, out: str, name: str = "", target: str = "", replace: bool = False, check: bool = True
) -> Scored:
    """Add the champion's predictions to a table.

    Args:
        file: The table to score: a path on the machine that runs the flow.
        out: Where to write its rows with their predictions. The suffix names the format: .csv, .parquet, .xlsx.
        name: The registered model. It may be empty if there is only one.
        target: The site that the rows come from, unless a column dagan_target names it.
        replace: Replace the output even if it holds something other than earlier predictions.
        check: Refuse a table whose values look like another unit, or like a constant in place of gaps.
    """
    workspace, (file, out) = Workspace.of_flow(), (absolute(each.strip(), Path.cwd()) for each in (file, out))
    registry = _registry(workspace, name)
    with tracked_run(registry.home, registry.name) as run, withholding_cells(workspace.rows_must_stay, "Score"):
        if not replace:
            require_own_output(out)
        scored = score_file(registry, file, out, workspace.config.table, target or None, check)
        run.log({"file": file, "out": out, "version": scored.version}, {"rows": scored.rows})
    shares = [f"| {escape_markdown(label)} | {rows:,} |" for label, rows in scored.predicted.items()]
    summary = [
        escape_markdown(" ".join([f"{scored.headline}.", *scored.notes])),
        "",
        "| Prediction | Rows |",
        "|---|--:|",
        *shares,
    ]
    show(registry.name, "scores", "\n".join(summary))
    return scored


@flow(name="promote", on_failure=[emit_failure], on_crashed=[emit_failure])
def promote(name: str = "", version: int = 0) -> Change:
    """Approve the challenger, making it champion.

    Args:
        name: The registered model. It may be empty if there is only one.
        version: Another version to make champion, whatever the gate said of it. 0 means the challenger.
    """
    registry = _registry(Workspace.of_flow(), name, imputers=True)
    with tracked_run(registry.home, registry.name) as run:
        return _recorded(run, promotion.promote(registry, version or None))


@flow(name="roll-back", on_failure=[emit_failure], on_crashed=[emit_failure])
def roll_back(name: str = "") -> Change:
    """Restore the previous champion. Later checks of the inbox do not undo it.

    Args:
        name: The registered model. It may be empty if there is only one.
    """
    registry = _registry(Workspace.of_flow(), name, imputers=True)
    with tracked_run(registry.home, registry.name) as run:
        return _recorded(run, promotion.roll_back(registry))


def _registry(workspace: Workspace, name: str, imputers: bool = False) -> Registry:
    with reaching_mlflow(workspace.home):
        return Registry.existing(
            workspace.home, name or with_known_name(workspace.home, workspace.config).model, imputers
        )


def _recorded(run: TrackedRun, change: Change) -> Change:
    run.log({"champion": change.champion, "previous": change.previous})
    show(change.name, "champion", escape_markdown(change.headline))
    return change
