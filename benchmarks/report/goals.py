"""What the product is held to, and whether the measurements meet it."""

from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd

from benchmarks.cases import ADULT_AND_EYE, FRESH, GRIDS, INJECTED, REAL, SET_ASIDE_VARIETY, SITES, UNSHIFTED
from benchmarks.report import publication, tables
from benchmarks.report.sites import TOLD
from benchmarks.report.view import (
    FEW_SEEDS,
    NOT_MEASURED,
    View,
    figure,
    mean_of,
    reference,
    reference_gap_ratio,
    table,
    worst_case,
)
from benchmarks.suites import LIGHTGBM_PEERS, TIMED_COMMAND
from dagan_core.settings import MethodSettings

# What was measured, in words, and whether it meets the goal; None if nothing was.
Finding = tuple[str, bool] | None
Comparison = Callable[[View, str, Sequence[str]], dict[str, pd.Series]]


def summary(whole: View) -> str:
    rows = []
    for subject, wanted, check in GOALS:
        view = View(whole.values)
        finding = check(view)
        whole.found |= view.found
        if finding is None:
            rows.append([subject, wanted, NOT_MEASURED, ""])
            continue
        measured, met = finding
        lacking = list(view.found.values()).count([])
        partial_evidence = lacking or any(mark in measured for mark in FEW_SEEDS.values())
        notes = [
            "**missed**" if not met else "met so far" if partial_evidence else "met",
            *([f"{lacking} of {len(view.found)} measurements lacking"] if lacking else []),
        ]
        rows.append([subject, wanted, measured, "; ".join(notes)])
    return table(["", "wanted", "measured", ""], rows)


def _at_most(series: pd.Series, limit: float, form: str = ".3f") -> Finding:
    return None if series.dropna().empty else (figure(series, form), series.mean() <= limit)


def _worst_at_most(by_case: dict[str, pd.Series], limit: float, form: str = "+.1%") -> Finding:
    if all(series.dropna().empty for series in by_case.values()):
        return None
    worst = worst_case(by_case)
    return f"{figure(by_case[worst], form)} ({worst})", by_case[worst].mean() <= limit


def _default_gap(view: View, against_reference: bool) -> Finding:
    measured = tables.losses(view, "shift", INJECTED, "dagan")
    ratio = (reference_gap_ratio if against_reference else partial(view.gap_ratio, "shift"))(INJECTED, measured)
    if ratio.empty:
        return None
    return (
        f"{figure(ratio)}; by seed {', '.join(f'{x:.3f}' for x in ratio)}",
        ratio.mean() <= 0.1 and ratio.max() <= 0.15,
    )


def _reference_gap(view: View, suite: str, method: str, limit: float) -> Finding:
    return _at_most(reference_gap_ratio(INJECTED, tables.losses(view, suite, INJECTED, method)), limit)


def _fresh_gap(view: View) -> Finding:
    return _at_most(view.gap_ratio("fresh", FRESH, tables.losses(view, "fresh", FRESH, "dagan")), 0.15)


def _behind_peer(view: View, suite: str, cases: Sequence[str], metric: str) -> Finding:
    behind = {}
    for case in cases:
        own, best = view.get(suite, case, "dagan", metric), view.best_peer(suite, case, metric)
        if suite == "shift":
            known = pd.Series([best, *reference(metric).loc[case].drop("oracle")])
            best = known.min() if metric == "log_loss" else known.max()
        behind[case] = own / best - 1 if metric == "log_loss" else best - own
    return _worst_at_most(behind, 0.03) if metric == "log_loss" else _worst_at_most(behind, 0.01, "+.3f")


def _harm(view: View, against: Comparison) -> Finding:
    return _worst_at_most(against(view, "shift", REAL) | against(view, "no-shift", UNSHIFTED), 0.01)


def _real_gain(view: View, against: Comparison) -> Finding:
    return _at_most(mean_of(against(view, "shift", REAL).values()), -0.1, "+.1%")


def _estimate_error(view: View) -> Finding:
    return _at_most(tables.estimate_error(tables.estimates_of(view, "shift", INJECTED)), 0.025)


def _misleading_estimates(view: View) -> Finding:
    rows = tables.estimates_of(view, "shift", REAL)
    holds = rows.query("trusted")["holds"]
    return None if rows.empty else (f"{(~holds).sum()} of {len(holds)}", holds.all())


def _default_seconds(view: View) -> Finding:
    return _worst_at_most({case: view.get("speed", case, "dagan", "seconds") for case in ADULT_AND_EYE}, 25, ".1f")


def _speed(view: View, method: str, least: float) -> Finding:
    times = tables.speedup(view, method)
    return None if times.empty else (figure(times, ".1f"), times.mean() >= least)


def _site_gap(view: View, told: str, limit: float) -> Finding:
    return _at_most(view.site_gap("sites", SITES, *TOLD[told]), limit, ".2f")


def _set_aside_gap(view: View) -> Finding:
    measured = tables.losses(view, "confirm-variety", SET_ASIDE_VARIETY, "dagan")
    return _at_most(view.gap_ratio("confirm-variety", SET_ASIDE_VARIETY, measured, LIGHTGBM_PEERS), 0.15)


def _one_model(view: View) -> Finding:
    costs = [tables.cost_of_sharing(view, grid, MethodSettings().objective) for grid in GRIDS]
    return _worst_at_most({target: series for cost in costs for target, series in cost.items()}, 0.02)


def _above_published(view: View) -> Finding:
    margins = pd.Series({case: series.mean() for case, series in publication.margins(view).items()}).dropna()
    if margins.empty:
        return None
    return (
        f"{(margins > 0).sum()} of {len(margins)}; least {margins.min():+.3f} ({margins.idxmin()})",
        margins.min() > 0,
    )


def _command_seconds(view: View, command: str, limit: float) -> Finding:
    return _at_most(view.get("cli", TIMED_COMMAND, "cli_times", command, "seconds"), limit, ".2f")


def _command_memory(view: View) -> Finding:
    commands = ("fresh", "used", "repeated")
    peaks = {name: view.get("cli", TIMED_COMMAND, "cli_times", name, "megabytes") for name in commands}
    return _worst_at_most(peaks, 2000, ".0f")


_GAP_WANTED = "≤ 0.10, no seed > 0.15"
_UNADAPTED = {"unadapted LightGBM": tables.over_lightgbm, "its own classifier, unadapted": tables.over_own_unadapted}

GOALS: list[tuple[str, str, Callable[[View], Finding]]] = [
    ("Gap ratio, injected, against `reference.csv`", _GAP_WANTED, partial(_default_gap, against_reference=True)),
    ("The same against the peers run here", _GAP_WANTED, partial(_default_gap, against_reference=False)),
    ("Gap ratio, fresh shifts", "≤ 0.15", _fresh_gap),
    ("Gap ratio, set-aside tables, against the LightGBM peers", "≤ 0.15", _set_aside_gap),
    *(
        (f"Site gap, development sites, {told}", f"≤ {limit:.2f}", partial(_site_gap, told=told, limit=limit))
        for told, limit in {"no labels": 0.6, "base rate": 0.15, "100 labels": 0.15, "all labels": 0}.items()
    ),
    *(
        (f"{words}, worst {kind} case", wanted, partial(_behind_peer, suite=suite, cases=cases, metric=metric))
        for kind, suite, cases in (("injected", "shift", INJECTED), ("fresh", "fresh", FRESH))
        for words, wanted, metric in (
            ("Log-loss above the best peer's", "< +3%", "log_loss"),
            ("AUC below the best peer's", "< +0.01", "auc"),
        )
    ),
    *(
        (f"Log-loss against {name}, worst real or unshifted case", "≤ +1%", partial(_harm, against=against))
        for name, against in _UNADAPTED.items()
    ),
    *(
        (f"Log-loss against {name}, mean of real cases", "≤ -10%", partial(_real_gain, against=against))
        for name, against in _UNADAPTED.items()
    ),
    ("Mean error of the estimated AUC, injected", "≤ 0.025", _estimate_error),
    ("Trusted estimates whose interval misses the truth, real", "none", _misleading_estimates),
    ("Default effort, slowest Adult or EyeState case, seconds", "≤ 25", _default_seconds),
    ("Default effort, times the speed of miceforest", "≥ 2", partial(_speed, method="dagan", least=2)),
    ("Fast effort, times the speed of miceforest", "≥ 5", partial(_speed, method="fast", least=5)),
    ("Fast effort, gap ratio", "≤ 0.35", partial(_reference_gap, suite="shift", method="fast", limit=0.35)),
    ("One model against seven, log-loss on the worst target", "≤ +2%", _one_model),
    ("Cases where F1 is above every published DAGAN figure", "all", _above_published),
    ("`dagan run`, gap ratio", "≤ 0.30", partial(_reference_gap, suite="cli", method="cli", limit=0.3)),
    ("`dagan run` in a fresh home, seconds", "≤ 85", partial(_command_seconds, command="fresh", limit=85)),
    ("`dagan run` in a used home, seconds", "≤ 60", partial(_command_seconds, command="used", limit=60)),
    ("`dagan run` repeated, seconds", "≤ 20", partial(_command_seconds, command="repeated", limit=20)),
    ("`dagan --help`, seconds", "< 0.5", partial(_command_seconds, command="help", limit=0.5)),
    ("`dagan run`, peak memory, MB", "< 2,000", _command_memory),
]
