"""The report as one HTML file, with no script and nothing fetched."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dagan.tasks.report import charts, wording
from dagan.tasks.report.content import RunReport


def render_report(report: RunReport) -> str:
    return _templates().get_template("report.html").render(report=report)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(charts=charts, headline=wording.headline, basis=wording.basis, count=wording.count)
    environment.filters.update(
        percent=wording.percent, signed=wording.signed, figure=wording.figure, interval=wording.interval
    )
    return environment
