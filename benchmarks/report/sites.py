"""The real sites, by what the default method is told of each."""

from collections.abc import Sequence

import pandas as pd

from benchmarks.adaptation import INFORMED
from benchmarks.report.view import View, figure, table
from benchmarks.suites import TIMED_SITES

# A column's heading, then the place in the default method's record.
TOLD: dict[str, tuple[str, ...]] = {"no labels": (), **{name: (name,) for name in INFORMED}}
_PEERS = {"bagged": ("bagged",), "its classifier, unadapted": ("dagan", "unadapted")}


def by_knowledge(view: View, suite: str, cases: Sequence[str]) -> str:
    """Each site's log-loss against an unadapted LightGBM, the site gap, and the worst site against each rival."""
    columns = _PEERS | {name: ("dagan", *path) for name, path in TOLD.items()} | {"pooled": ("pooled",)}
    rows, changes = [], {}
    for case in cases:
        names = list(view.only(suite, case, "dagan").get("targets", ()))
        losses = {heading: view.by_site(suite, case, *place) for heading, place in columns.items()}
        baseline = view.by_site(suite, case, "unadapted").mean()
        for number, name in enumerate(names):
            site = case if len(names) == 1 else f"{case}: {name}"
            changes[site] = {
                heading: each.get(number, pd.Series(dtype=float)) / baseline.get(number, float("nan"))
                for heading, each in losses.items()
            }
            rows.append([site, *(figure(change - 1, "+.1%") for change in changes[site].values())])
    blank = [""] * len(_PEERS)
    rows.append(
        ["**site gap**", *blank, *(figure(view.site_gap(suite, cases, *path), ".2f") for path in TOLD.values()), ""]
    )
    for rival in _PEERS if changes else ():
        behind = [[site[told] / site[rival].mean() - 1 for site in changes.values()] for told in TOLD]
        worst = (figure(max(each, key=pd.Series.mean), "+.1%") for each in behind)
        rows.append([f"**worst site over {rival}**", *blank, *worst, ""])
    return table(["site", *columns], rows)


def speed(view: View) -> str:
    subjects = {
        "fit": "`fit`, three sites",
        "batch": "100,000 raw rows that name their sites",
        "general batch": "the same by the general model",
        "bagged batch": "the same by the bagged peer",
        "one row": "one raw row",
    }
    rows = [
        [
            words,
            *(
                figure(view.get("site-speed", TIMED_SITES, "dagan", what, clock), ".3g")
                for clock in ("seconds", "cpu_seconds")
            ),
        ]
        for what, words in subjects.items()
    ]
    return table([f"`{TIMED_SITES}`", "seconds", "CPU seconds"], rows)
