"""The stages that draw the report."""

import base64
from pathlib import Path

from dagan.tasks.cache.stage import stage
from dagan.tasks.report.content import RunReport, TargetReport
from dagan.tasks.report.page import render_report
from dagan.tasks.report.picture import plot_gaps
from dagan.tasks.report.summary import render_summary

PAGE, SUMMARY, PLOTS = "report.html", "summary.md", "plots.md"
_MOST_PLOTS = 8


@stage("Write the report")
def render(folder: Path, report: RunReport) -> None:
    """Write the HTML page, and a Markdown summary for Prefect's UI."""
    (folder / PAGE).write_text(render_report(report), encoding="utf-8")
    (folder / SUMMARY).write_text(render_summary(report), encoding="utf-8")


@stage("Plot the gaps")
def plot(folder: Path, targets: dict[str, TargetReport]) -> None:
    """Draw the summary's pictures. They take longer than the rest, and do not change with the decision."""
    plots = [
        f"![Missing cells](data:image/png;base64,{base64.b64encode(plot_gaps(name, target)).decode()})"
        for name, target in list(targets.items())[:_MOST_PLOTS]
    ]
    (folder / PLOTS).write_text("\n\n".join(plots), encoding="utf-8")
