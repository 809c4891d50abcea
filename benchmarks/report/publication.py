"""The F1 scores that Liu et al. (2021) published for DAGAN, beside those measured here."""

from collections.abc import Iterator

import pandas as pd

from benchmarks.cases import GRIDS, RATES
from benchmarks.report.view import View, figure, mean_of, table
from benchmarks.suites import OBJECTIVES, PAPER_RATES, paper_grid
from dagan_core.settings import MethodSettings

TABLE_2 = {"ipums": 0.768, "okcupid": 0.681}
# One figure for each of RATES.
TABLE_3 = {
    "adult-mcar": (0.615, 0.629, 0.632, 0.623, 0.579, 0.589, 0.596),
    "adult-mar": (0.621, 0.621, 0.643, 0.603, 0.616, 0.593, 0.614),
    "adult-mnar": (0.664, 0.623, 0.617, 0.576, 0.600, 0.595, 0.588),
    "eye-mcar": (0.647, 0.676, 0.644, 0.631, 0.618, 0.570, 0.576),
    "eye-mar": (0.665, 0.641, 0.622, 0.660, 0.638, 0.669, 0.626),
    "eye-mnar": (0.668, 0.699, 0.686, 0.665, 0.666, 0.620, 0.630),
}
TABLE_4_LSTM = {
    "adult-mcar": (0.60, 0.61, 0.56, 0.59, 0.58, 0.57, 0.60),
    "adult-mar": (0.58, 0.61, 0.58, 0.55, 0.57, 0.55, 0.59),
    "adult-mnar": (0.59, 0.57, 0.56, 0.62, 0.58, 0.57, 0.54),
    "eye-mcar": (0.65, 0.62, 0.61, 0.60, 0.61, 0.56, 0.57),
    "eye-mar": (0.64, 0.65, 0.63, 0.62, 0.60, 0.60, 0.59),
    "eye-mnar": (0.70, 0.68, 0.66, 0.62, 0.67, 0.59, 0.61),
}
TABLE_4_MLP = {
    "adult-mcar": (0.60, 0.59, 0.56, 0.58, 0.41, 0.53, 0.28),
    "adult-mar": (0.58, 0.52, 0.56, 0.54, 0.53, 0.56, 0.49),
    "adult-mnar": (0.60, 0.57, 0.54, 0.58, 0.59, 0.55, 0.53),
    "eye-mcar": (0.68, 0.63, 0.54, 0.57, 0.54, 0.52, 0.43),
    "eye-mar": (0.65, 0.61, 0.59, 0.57, 0.59, 0.53, 0.55),
    "eye-mnar": (0.69, 0.68, 0.64, 0.67, 0.63, 0.61, 0.64),
}
TABLE_6 = {
    "adult-mcar": {"separate": 0.587, "erm": 0.506, "gdro": 0.579},
    "adult-mar": {"separate": 0.576, "erm": 0.525, "gdro": 0.605},
    "adult-mnar": {"separate": 0.576, "erm": 0.572, "gdro": 0.632},
    "eye-mcar": {"separate": 0.603, "erm": 0.586, "gdro": 0.601},
    "eye-mar": {"separate": 0.618, "erm": 0.566, "gdro": 0.616},
    "eye-mnar": {"separate": 0.648, "erm": 0.645, "gdro": 0.646},
}


def real_tables(view: View) -> str:
    columns = {
        "default": ("dagan", "f1"),
        "`paper`": ("paper", "f1"),
        "its MLP, unadapted": ("paper", "unadapted", "f1"),
        "its two-sample AUC": ("paper", "targets", "target", "two_sample_auc"),
    }
    rows = [
        [case, f"{published:.3f}", *(figure(view.get("shift", case, *place)) for place in columns.values())]
        for case, published in TABLE_2.items()
    ]
    return table(["case", "published", *columns], rows)


def single_targets(view: View) -> str:
    rows = []
    for case, published in _by_rate():
        was_run = int(case.rpartition("-")[2]) in PAPER_RATES
        papers = [figure(view.get("published", case, name, "f1")) if was_run else "" for name in _PAPER_GENERATORS]
        rows.append([case, *map(str, published), figure(view.get("several", case, "separate", "f1")), *papers])
    header = ["case", "table 3", "table 4, LSTM", "table 4, MLP", "default", "`paper`, LSTM", "`paper`, MLP"]
    return table(header, rows)


def several_targets(view: View) -> str:
    rows = []
    for grid, published in TABLE_6.items():
        papers = {
            "separate": mean_of(view.get("published", f"{grid}-{rate}", "paper_lstm", "f1") for rate in PAPER_RATES),
            **{
                name: _mean_f1(view, "published", paper_grid(grid), f"paper_{name}", PAPER_RATES)
                for name in ("erm", "gdro")
            },
        }
        defaults = {
            "separate": mean_of(view.get("several", f"{grid}-{rate}", "separate", "f1") for rate in RATES),
            **{name: _mean_f1(view, "several", grid, name, RATES) for name in OBJECTIVES},
        }
        for name, measured in defaults.items():
            theirs = [f"{published[name]:.3f}", figure(papers[name])] if name in published else ["", ""]
            rows.append([grid, name, theirs[0], figure(measured), theirs[1]])
    return table(["case", "models", "published", "default", "`paper`"], rows)


def margins(view: View) -> dict[str, pd.Series]:
    """By case, the default's F1 less the highest that was published."""
    objective = MethodSettings().objective
    return {
        **{case: view.get("shift", case, "dagan", "f1") - published for case, published in TABLE_2.items()},
        **{case: view.get("several", case, "separate", "f1") - max(published) for case, published in _by_rate()},
        **{grid: _mean_f1(view, "several", grid, objective, RATES) - max(TABLE_6[grid].values()) for grid in GRIDS},
    }


_PAPER_GENERATORS = ("paper_lstm", "paper_mlp")


def _by_rate() -> Iterator[tuple[str, list[float]]]:
    for grid in GRIDS:
        for rate, *published in zip(RATES, TABLE_3[grid], TABLE_4_LSTM[grid], TABLE_4_MLP[grid], strict=True):
            yield f"{grid}-{rate}", published


def _mean_f1(view: View, suite: str, case: str, method: str, rates: tuple[int, ...]) -> pd.Series:
    return mean_of(view.get(suite, case, method, "targets", f"rate_{rate}", "f1") for rate in rates)
