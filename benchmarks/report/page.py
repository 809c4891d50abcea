"""Rewrites the generated parts of the docs. Each stands between `<!-- NAME -->` and `<!-- end -->`."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks.cases import FRESH, INJECTED, REAL, SET_ASIDE_SITES, SET_ASIDE_VARIETY, SITES, STORED_FLIGHTS, VARIETY
from benchmarks.records import ROOT, Key, Records
from benchmarks.report import goals, imputation, operations, plot, publication, sites, tables
from benchmarks.report.headlines import headlines
from benchmarks.report.overview import Group, overview
from benchmarks.report.tables import BESIDE_PEERS, VARIANTS, by_case
from benchmarks.report.view import NOT_MEASURED, View
from dagan_core.tables.atomic import replace_text

DOCS = ROOT / "docs"
PAGES = ("benchmarks.md", "evaluation.md", "imputation.md", "performance.md")

_on_shift = partial(by_case, suite="shift", cases=INJECTED + REAL)
_on_fresh = partial(by_case, suite="fresh", cases=FRESH, columns=BESIDE_PEERS)
_DEVELOPMENT = [
    Group("variety", "variety", (*VARIETY, STORED_FLIGHTS)),
    Group("real sites", "sites", SITES),
]
_SET_ASIDE = [
    Group("variety", "confirm-variety", SET_ASIDE_VARIETY),
    Group("real sites", "confirm-sites", SET_ASIDE_SITES),
]

TABLES: dict[str, Callable[[View], str]] = {
    "shift gap ratio": tables.gap_ratios,
    "shift log-loss": partial(_on_shift, columns=BESIDE_PEERS, metric="log_loss"),
    "shift AUC": partial(_on_shift, columns=BESIDE_PEERS, metric="auc"),
    "shift F1": partial(_on_shift, columns=BESIDE_PEERS, metric="f1"),
    "shift variants": partial(_on_shift, columns=VARIANTS, metric="log_loss"),
    "shift estimates": tables.estimates,
    "fresh log-loss": partial(_on_fresh, metric="log_loss"),
    "fresh AUC": partial(_on_fresh, metric="auc"),
    "fresh variants": partial(_on_fresh, columns=VARIANTS, metric="log_loss"),
    "development": partial(overview, groups=_DEVELOPMENT),
    "set aside": partial(overview, groups=_SET_ASIDE),
    "development sites": partial(sites.by_knowledge, suite="sites", cases=SITES),
    "set-aside sites": partial(sites.by_knowledge, suite="confirm-sites", cases=SET_ASIDE_SITES),
    "site speed": sites.speed,
    "no-shift log-loss": tables.no_shift,
    "parts log-loss": tables.parts,
    "critics": tables.critics,
    "several log-loss": tables.several,
    "speed seconds": tables.speed,
    "best log-loss": tables.best_effort,
    "cli log-loss": tables.command_line,
    "cli times": tables.command_times,
    "published table 2": publication.real_tables,
    "published tables 3 and 4": publication.single_targets,
    "published table 6": publication.several_targets,
    "serving": operations.serving,
    "sizes": operations.sizes,
    "gate": operations.promotions,
    "drift": operations.retrains,
    "text": imputation.text,
    "tables": imputation.tables,
    "imputed variety": imputation.variety,
    "draws": imputation.draws,
    "small": imputation.small,
    "timed": imputation.timed,
    "goals": goals.summary,
    "headlines": headlines,
}


def render(records: Records, about: Sequence[Key] = ()) -> dict[str, str]:
    """Each table by name, with where and on which code it was measured; or only the tables `about` some keys."""
    rendered = {}
    for name, write in TABLES.items():
        view = View(records.values)
        written = write(view)
        if not about or any((key.suite, key.case, key.method) in view.found for key in about):
            measured = any(view.found.values())
            rendered[name] = f"{written}\n\n{view.origin()}".strip() if measured else f"{NOT_MEASURED.capitalize()}."
    return rendered


def rewrite(docs: Path, records: Records) -> None:
    rendered = render(records)

    def filled(block: re.Match[str]) -> str:
        return f"<!-- {block[1]} -->\n\n{rendered[block[1]]}\n\n<!-- end -->" if block[1] in rendered else block[0]

    for page in (docs / name for name in PAGES):
        replace_text(page, re.sub(r"<!-- (.+?) -->\n(?s:.*?)<!-- end -->", filled, page.read_text(encoding="utf-8")))
    plot.draw(View(records.values), docs / "benchmarks.png")
