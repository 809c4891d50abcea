"""The tables of each suite, in Markdown."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmarks.cases import FRESH, GRIDS, INJECTED, RATES, REAL, UNSHIFTED
from benchmarks.report.view import View, figure, mean_of, reference, reference_gap_ratio, table
from benchmarks.suites import ABLATED, ABLATIONS, CRITICISED, OBJECTIVES, PEERS, SEARCHED, TIMED_COMMAND

# A column's heading, then the method and the place in its record.
Columns = dict[str, tuple[str, ...]]
DEFAULT: Columns = {"default": ("dagan",)}
BESIDE_PEERS = DEFAULT | {name.replace("_", " "): (name,) for name in (*PEERS, "oracle")}
VARIANTS = DEFAULT | {
    "fast": ("fast",),
    "its classifier, unadapted": ("dagan", "unadapted"),
    "its classifier, on target labels": ("dagan_oracle",),
}


def by_case(view: View, suite: str, cases: Sequence[str], columns: Columns, metric: str) -> str:
    rows = [[case, *(figure(view.get(suite, case, *place, metric)) for place in columns.values())] for case in cases]
    return table(["case", *columns], rows)


def losses(view: View, suite: str, cases: Sequence[str], *place: str) -> list[pd.Series]:
    return [view.get(suite, case, *place, "log_loss") for case in cases]


def over_own_unadapted(view: View, suite: str, cases: Sequence[str]) -> dict[str, pd.Series]:
    """By case, the change in log-loss from the default's own classifier, unadapted."""
    pairs = zip(cases, losses(view, suite, cases, "dagan", "unadapted"), strict=True)
    return {case: view.get(suite, case, "dagan", "log_loss") / unadapted - 1 for case, unadapted in pairs}


def over_lightgbm(view: View, suite: str, cases: Sequence[str]) -> dict[str, pd.Series]:
    pairs = zip(cases, losses(view, suite, cases, "dagan"), strict=True)
    return {case: own / view.baseline(suite, case, "unadapted", "log_loss") - 1 for case, own in pairs}


def gap_ratios(view: View) -> str:
    rows = []
    for name, place in (VARIANTS | BESIDE_PEERS).items():
        stored = losses(view, "shift", INJECTED, *place)
        ratios = reference_gap_ratio(INJECTED, stored), view.gap_ratio("shift", INJECTED, stored)
        fresh = figure(view.gap_ratio("fresh", FRESH, losses(view, "fresh", FRESH, *place)))
        rows.append([name, *map(figure, ratios), fresh])
    return table(["method", "injected, against `reference.csv`", "injected, against the peers run here", "fresh"], rows)


def no_shift(view: View) -> str:
    columns = DEFAULT | {"its classifier, unadapted": ("dagan", "unadapted"), "LightGBM, unadapted": ("unadapted",)}
    return by_case(view, "no-shift", UNSHIFTED, columns, "log_loss")


def estimates_of(view: View, suite: str, cases: Sequence[str]) -> pd.DataFrame:
    """A row for each target and seed: the estimated AUC, the true one, and whether the estimate misled."""
    rows = [
        {"case": case, "target": name, "seed": seed, "holds": low <= target["auc"] <= high, **target}
        for case in cases
        for seed, entry in view.entries(suite, case, "dagan").items()
        for name, target in entry["targets"].items()
        for low, high in [target["interval"]]
        if "auc" in target
    ]
    columns = ["case", "target", "seed", "estimated_auc", "auc", "two_sample_auc", "holds", "trusted"]
    return pd.DataFrame(rows, columns=columns).astype({"holds": bool, "trusted": bool}).set_index("seed")


def estimate_error(estimates: pd.DataFrame) -> pd.Series:
    return (estimates["estimated_auc"] - estimates["auc"]).abs().groupby("seed").mean()


def estimates(view: View) -> str:
    rows = [
        [
            case if target == "target" else f"{case}: {target}",
            *(figure(seeds[name]) for name in ("estimated_auc", "auc", "two_sample_auc")),
            *(f"{seeds[name].sum()} of {len(seeds)}" for name in ("holds", "trusted")),
        ]
        for (case, target), seeds in estimates_of(view, "shift", INJECTED + REAL).groupby(
            ["case", "target"], sort=False
        )
    ]
    return table(["target", "estimated AUC", "true AUC", "two-sample AUC", "interval holds it", "trusted"], rows)


def parts(view: View) -> str:
    rows = []
    for case in ABLATED:
        whole = view.get("parts", case, "dagan", "log_loss")
        changes = [figure(view.get("parts", case, name, "log_loss") / whole - 1, "+.1%") for name in ABLATIONS]
        realism = _two_sample_auc(view, "parts", case, "no_adversarial"), _two_sample_auc(view, "parts", case, "dagan")
        rows.append([case, figure(whole), *changes, *map(figure, realism)])
    without = ["without the selection model", "without the adversarial phase", "without coupling"]
    return table(["case", "log-loss", *without, "two-sample AUC before that phase", "after it"], rows)


def critics(view: View) -> str:
    rows = []
    for case in CRITICISED:
        whole, *others = (
            view.get("critics", case, name, "log_loss") for name in ("dagan", "no_population_critic", "no_adversarial")
        )
        rows.append([case, figure(whole), *(figure(each / whole - 1, "+.1%") for each in others)])
    return table(["case", "log-loss", "without the critic of populations", "without the adversarial phase"], rows)


def _two_sample_auc(view: View, suite: str, case: str, method: str) -> pd.Series:
    entries = view.entries(suite, case, method)
    means = {seed: pd.DataFrame(entry["targets"]).loc["two_sample_auc"].mean() for seed, entry in entries.items()}
    return pd.Series(means, dtype=float)


def cost_of_sharing(view: View, grid: str, objective: str) -> dict[str, pd.Series]:
    """By target, how much higher one shared model's log-loss is than that of the target's own model."""
    return {
        f"{grid}-{rate}": view.get("several", grid, objective, "targets", f"rate_{rate}", "log_loss")
        / view.get("several", f"{grid}-{rate}", "separate", "log_loss")
        - 1
        for rate in RATES
    }


def several(view: View) -> str:
    rows = []
    for grid in GRIDS:
        costs = [cost_of_sharing(view, grid, objective).values() for objective in OBJECTIVES]
        worst = [max(cost, key=lambda series: series.mean()).reindex(mean_of(cost).index) for cost in costs]
        rows.append([grid, *(figure(series, "+.1%") for series in [*worst, *map(mean_of, costs)])])
    return table(["case", *(f"{name}, {which}" for which in ("worst target", "mean") for name in OBJECTIVES)], rows)


def speedup(view: View, method: str) -> pd.Series:
    """The geometric mean of miceforest's time over that of `method`."""
    ratios = (
        view.baseline("speed", case, "miceforest", "seconds") / view.get("speed", case, method, "seconds")
        for case in INJECTED
    )
    return mean_of(ratio.map(np.log) for ratio in ratios).map(np.exp)


def speed(view: View) -> str:
    rows = []
    for case in INJECTED:
        fast, peer = (view.get("speed", case, method, "seconds") for method in ("fast", "miceforest"))
        default = figure(view.get("speed", case, "dagan", "seconds"), ".1f")
        rows.append([case, default, figure(fast, ".1f"), figure(peer, ".1f"), figure(peer.mean() / fast, ".1f")])
    return table(["case", "default, s", "fast, s", "miceforest and LightGBM, s", "times faster"], rows)


def best_effort(view: View) -> str:
    rows = []
    for case in SEARCHED:
        default, best = view.get("best", case, "dagan", "log_loss"), view.get("best", case, "best", "log_loss")
        change, seconds = best / default.mean() - 1, view.get("best", case, "best", "seconds")
        rows.append([case, figure(default), figure(best), figure(change, "+.1%"), figure(seconds, ".0f")])
    return table(["case", "default", "`best`", "change", "seconds"], rows)


def command_line(view: View) -> str:
    peers = reference("log_loss")[["unadapted", "copied_masks", "forest_impute", "miceforest", "oracle"]]
    rows = [
        [case, figure(view.get("cli", case, "cli", "log_loss")), *(f"{loss:.3f}" for loss in peers.loc[case])]
        for case in INJECTED + REAL
    ]
    ratio = figure(reference_gap_ratio(INJECTED, losses(view, "cli", INJECTED, "cli")))
    header = ["case", "`dagan run`", *peers.columns.str.replace("_", " ")]
    return f"{table(header, rows)}\n\nGap ratio: {ratio}."


def command_times(view: View) -> str:
    def cell(command: str, quantity: str, form: str) -> str:
        return figure(view.get("cli", TIMED_COMMAND, "cli_times", command, quantity), form)

    commands = {"fresh": "in a fresh home", "used": "in a used home", "repeated": "repeated", "help": "`--help`"}
    rows = [[name, cell(key, "seconds", ".2f"), cell(key, "megabytes", ".0f")] for key, name in commands.items()]
    return table(["command", "seconds", "peak MB"], rows)
