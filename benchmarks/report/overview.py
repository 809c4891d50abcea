"""The default method on groups of cases: a table with a row for each case, and one with a row for each group."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from benchmarks.cases import STORED_FLIGHTS
from benchmarks.report.tables import estimate_error, estimates_of, losses, over_own_unadapted
from benchmarks.report.view import NOT_MEASURED, View, figure, number, table, worst_case
from benchmarks.suites import LIGHTGBM_PEERS, SUITES

_SHARED = [
    "over the best peer",
    "over its own classifier, unadapted",
    "error of the estimated AUC",
    "interval holds it",
]


@dataclass(frozen=True)
class Group:
    title: str
    suite: str
    cases: Sequence[str]
    peers: Sequence[str] = LIGHTGBM_PEERS


def overview(view: View, groups: Sequence[Group]) -> str:
    def cells(group: Group, cases: Sequence[str]) -> list[str]:
        own = dict(zip(cases, losses(view, group.suite, cases, "dagan"), strict=True))
        over_peer = {case: own[case] / view.best_peer(group.suite, case, "log_loss", group.peers) - 1 for case in own}
        estimates = estimates_of(view, group.suite, cases)
        seconds = pd.Series([view.get(group.suite, case, "dagan", "seconds").mean() for case in cases])
        return [
            *(_worst(changes) for changes in (over_peer, over_own_unadapted(view, group.suite, cases))),
            figure(estimate_error(estimates)),
            f"{estimates['holds'].sum()} of {len(estimates)}",
            number(seconds.sum(skipna=False), ".0f"),
        ]

    each, whole = [], []
    for group in groups:
        done = {case: loss for case in group.cases if len(loss := view.get(group.suite, case, "dagan", "log_loss"))}
        each += [[case, figure(loss), *cells(group, [case])] for case, loss in done.items()]
        lacking = [f"{len(done)} of {len(group.cases)} cases measured", *[""] * (len(_SHARED) + 1)]
        whole.append(
            [
                group.title,
                *(lacking if len(done) < len(group.cases) else [_gap(view, group), *cells(group, group.cases)]),
            ]
        )
    worst = [f"worst case {name}" for name in _SHARED[:2]]
    summary = table(["cases", "gap", *worst, *_SHARED[2:], "seconds"], whole)
    return f"{table(['case', 'log-loss', *_SHARED, 'seconds'], each)}\n\n{summary}"


def _gap(view: View, group: Group) -> str:
    if any("pooled" in block.methods for block in SUITES[group.suite].blocks):
        return f"site gap {figure(view.site_gap(group.suite, group.cases))}"
    cases = [case for case in group.cases if case != STORED_FLIGHTS]
    ratio = (
        view.gap_ratio(group.suite, cases, losses(view, group.suite, cases, "dagan"), group.peers) if cases else None
    )
    return "no oracle" if ratio is None else f"gap ratio {figure(ratio)}"


def _worst(changes: dict[str, pd.Series]) -> str:
    if any(series.dropna().empty for series in changes.values()):
        return NOT_MEASURED
    case = worst_case(changes)
    return figure(changes[case], "+.1%") + (f" ({case})" if len(changes) > 1 else "")
