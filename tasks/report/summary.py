"""The report in a few lines of Markdown."""

from dagan.tasks.report.content import RunReport
from dagan.tasks.report.wording import basis, count, figure, headline, interval, percent, signed
from dagan.tasks.runtime.markdown import escape_markdown

_MOST_REJECTED = 20
_COLUMNS_NAMED = 3


def render_summary(report: RunReport) -> str:
    """The decision, a line for each target, and the rejected batches with their causes but no example rows."""
    lines = [
        f"## {escape_markdown(report.name)}: {headline(report)}",
        "",
        escape_markdown(report.decision.reason),
        "",
        "| Target | Largest changes in missing rate | AUC | Log-loss gain over unadapted | Over champion | Evidence |",
        "|---|---|---|--:|--:|---|",
        *(_target_line(report, name) for name in report.targets),
    ]
    if rejected := report.rejected:
        lines += ["", f"### {count(len(rejected), 'batch', 'batches')} rejected", ""]
        for batch in rejected[:_MOST_REJECTED]:
            lines.append("- " + escape_markdown(f"{batch.target}, {batch.file}: {batch.verdict.cause}"))
        if len(rejected) > _MOST_REJECTED:
            lines.append(f"- and {len(rejected) - _MOST_REJECTED} more")
    return "\n".join(lines) + "\n"


def _target_line(report: RunReport, name: str) -> str:
    target, changed = report.evaluation.targets[name], report.targets[name].profile.changed
    judged = target.judged
    changes = [
        f"{column.name} {percent(column.source.rate)} to {percent(column.target.rate)}"
        for column in changed[:_COLUMNS_NAMED]
    ]
    if len(changed) > _COLUMNS_NAMED:
        changes.append(f"and {len(changed) - _COLUMNS_NAMED} more")
    cells = [
        name,
        ", ".join(changes) or "none",
        f"{figure(judged.candidate.auc)} ({interval(judged.candidate.auc)})",
        *(f"{signed(gain.value)}%" if gain else "" for gain in (judged.over_unadapted, judged.over_champion)),
        basis(target),
    ]
    return f"| {' | '.join(map(escape_markdown, cells))} |"
