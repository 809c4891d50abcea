"""The figures that the README quotes, each with what qualifies it."""

import re
import textwrap
from collections.abc import Sequence

import pandas as pd

from benchmarks.cases import FRESH, INJECTED, REAL, SET_ASIDE_SITES, SITES
from benchmarks.imputation.cases import TABLE_CASES
from benchmarks.imputation.peers import PEERS
from benchmarks.report.imputation import error_ratio
from benchmarks.report.tables import (
    estimate_error,
    estimates_of,
    losses,
    over_lightgbm,
    over_own_unadapted,
    speedup,
)
from benchmarks.report.view import View, mean_of, number, reference_gap_ratio

NOT_EYE = [case for case in INJECTED if not case.startswith("eye-")]


def headlines(view: View) -> str:
    def gap(*place: str, cases: Sequence[str] = INJECTED) -> str:
        return number(reference_gap_ratio(cases, losses(view, "shift", cases, *place)).mean())

    def site_gap(*told: str, aside: bool = False) -> str:
        suite, cases = ("confirm-sites", SET_ASIDE_SITES) if aside else ("sites", SITES)
        return number(view.site_gap(suite, cases, *told).mean())

    def error(rows: pd.DataFrame) -> str:
        return number(estimate_error(rows).mean(), ".3f")

    def misses(rows: pd.DataFrame) -> str:
        return f"{len(rows) - rows['holds'].sum()} of {len(rows)}"

    def change(by_case: dict[str, pd.Series]) -> str:
        return number(mean_of(by_case.values()).mean(), "+.1%")

    fresh = view.gap_ratio("fresh", FRESH, losses(view, "fresh", FRESH, "dagan"))
    injected, real = (estimates_of(view, "shift", cases) for cases in (INJECTED, REAL))
    imputed = sorted((error_ratio(view, TABLE_CASES, peer), peer) for peer in PEERS)
    points = f"""\
- **Ten injected shifts: a gap ratio of {gap("dagan")}, on the cases that the method was tuned on.** 1 is the best peer,
  and 0 is a LightGBM that has the target's labels. Four of the ten are EyeState, and without them it is
  **{gap("dagan", cases=NOT_EYE)}**. On eight fresh shifts it is {number(fresh.mean())}, but their oracle has few rows
  to learn from, and four of them are drawn from tables that were tuned on.
- **Not all of that is adaptation.** Unadapted, its own classifier stands at {gap("dagan", "unadapted")}. But where the
  generators can make wholly new rows, the adapted model trains a network on them, which the unadapted model lacks.
- **Real sites: a site gap of {site_gap()} without labels**, where 1 is a bagged LightGBM and 0 has every site's labels.
  It is {site_gap("base rate")} with each site's base rate, {site_gap("100 labels")} with 100 labels and
  {site_gap("all labels")} with all. The method was tuned on these sites. On the four that were set aside, the figures
  are {", ".join(site_gap(*told, aside=True) for told in ((), ("base rate",), ("100 labels",), ("all labels",)))}.
- **Five real shifts, also tuned on:** log-loss {change(over_lightgbm(view, "shift", REAL))} against an unadapted
  LightGBM's, and only {change(over_own_unadapted(view, "shift", REAL))} against that of its own classifier unadapted.
- **The AUC that it estimates without labels is off by {error(real)} on real shifts**, and by {error(injected)} on
  injected ones. On real shifts {misses(real)} intervals miss the truth. It marks most of those estimates as untrusted;
  of the trusted ones, {misses(real.query("trusted"))} miss. On injected shifts {misses(injected.query("trusted"))}
  trusted intervals miss.
- **Effort `fast` pays for its speed.** It is {number(speedup(view, "fast").mean(), ".1f")} times as quick as miceforest
  with LightGBM, at a gap ratio of {gap("fast")}.
- **Imputation: {number(imputed[-1][0])} times the error of its best peer** (`{imputed[-1][1]}`) on seven tables, and
  {number(imputed[0][0])} times that of its weakest (`{imputed[0][1]}`). See [Imputation](imputation.md#measured)."""
    wrap = textwrap.TextWrapper(120, subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join(wrap.fill(" ".join(point.split())) for point in re.split(r"\n(?=- )", points))
