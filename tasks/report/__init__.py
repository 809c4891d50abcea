"""A run's report: one HTML file, and a Markdown summary and a plot for Prefect's artifacts."""

from dagan.tasks.report.content import BatchReport, RunReport, TargetReport
from dagan.tasks.report.page import render_report
from dagan.tasks.report.picture import plot_gaps
from dagan.tasks.report.summary import escape_markdown, render_summary

__all__ = [
    "BatchReport",
    "RunReport",
    "TargetReport",
    "escape_markdown",
    "plot_gaps",
    "render_report",
    "render_summary",
]
