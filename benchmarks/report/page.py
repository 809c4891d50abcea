"""Rewrites the generated parts of the benchmarks page. Each stands between `<!-- NAME -->` and `<!-- end -->`."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.cases import FRESH, INJECTED, REAL
from benchmarks.records import ROOT, Records
from benchmarks.report import plot, publication, tables
from benchmarks.report.goals import summary
from benchmarks.report.tables import BESIDE_PEERS, VARIANTS, by_case
from benchmarks.report.view import View

PAGE = ROOT / "docs" / "benchmarks.md"

_on_shift = partial(by_case, suite="shift", cases=INJECTED + REAL)
_on_fresh = partial(by_case, suite="fresh", cases=FRESH, columns=BESIDE_PEERS)

# A table's name starts with the suite whose command prints it.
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
    "no-shift log-loss": tables.no_shift,
    "parts log-loss": tables.parts,
    "several log-loss": tables.several,
    "speed seconds": tables.speed,
    "best log-loss": tables.best_effort,
    "cli log-loss": tables.command_line,
    "cli times": tables.command_times,
    "published table 2": publication.real_tables,
    "published tables 3 and 4": publication.single_targets,
    "published table 6": publication.several_targets,
}


def render(records: Records) -> dict[str, str]:
    """Every table by name, in Markdown, with a note on where and on which code it was measured."""
    rendered = {}
    for name, write in TABLES.items():
        view = View(records)
        paragraphs = [write(view)]
        entries = [entry for asked in list(view.found) for entry in view.entries(*asked).values()]
        if machines := sorted({entry["machine"] for entry in entries if "machine" in entry}):
            paragraphs.append(f"Measured on {'; '.join(machines)}.")
        if view.stale:
            paragraphs.append(f"{len(view.stale)} of these {len(entries)} measurements were made on earlier code.")
        rendered[name] = "\n\n".join(paragraphs)
    return rendered | {"goals": summary(records)}


def fill_blocks(page: Path, rendered: dict[str, str]) -> None:
    def filled(block: re.Match[str]) -> str:
        return f"<!-- {block[1]} -->\n\n{rendered[block[1]]}\n\n<!-- end -->" if block[1] in rendered else block[0]

    text = re.sub(r"<!-- (.+?) -->\n(?s:.*?)<!-- end -->", filled, page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")


def rewrite(page: Path, rendered: dict[str, str], records: Records) -> None:
    fill_blocks(page, rendered)
    plot.draw(View(records), page.with_suffix(".png"))
