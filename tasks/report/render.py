"""The stage that draws the report."""

import base64
from pathlib import Path

from dagan.tasks.cache.stage import stage
from dagan.tasks.report.content import RunReport
from dagan.tasks.report.page import render_report
from dagan.tasks.report.picture import plot_gaps
from dagan.tasks.report.summary import render_summary

PAGE, SUMMARY = "report.html", "summary.md"
_MOST_PLOTS = 8


@stage("Write the report")
def render(folder: Path, report: RunReport) -> None:
    """Write the HTML page, and a Markdown summary with plots for Prefect's UI."""
    (folder / PAGE).write_text(render_report(report), encoding="utf-8")
    plots = [
        f"![Missing cells](data:image/png;base64,{base64.b64encode(plot_gaps(name, target)).decode()})"
        for name, target in list(report.targets.items())[:_MOST_PLOTS]
    ]
    (folder / SUMMARY).write_text("\n\n".join([render_summary(report), *plots]), encoding="utf-8")
