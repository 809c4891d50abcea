"""The tables of docs/imputation.md."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.imputation import coverage
from benchmarks.imputation.cases import (
    MILLION,
    PRODUCTS,
    SMALL_CASES,
    SMALL_MASKS,
    TABLE_CASES,
    TABLES,
    TEXT_CASES,
    VARIETY,
    VARIETY_CASES,
)
from benchmarks.imputation.measure import PRECISION
from benchmarks.imputation.peers import PEERS
from benchmarks.report.view import NOT_MEASURED, View, number, table

NEAR_THE_BEST = 1.02


def error_ratio(view: View, cases: Sequence[str], peer: str, suite: str = "imputation_tables") -> float:
    """Our error over the peer's on the columns that both filled: the geometric mean over cases and kinds of column."""
    ratios = []
    for case in cases:
        ours, theirs = (view.only(suite, case, method) for method in ("dagan", peer))
        if not ours or not theirs:
            return np.nan
        for kind in filter(theirs.get, ("numbers", "categories")):
            ratios.append(sum(ours[kind][name] for name in theirs[kind]) / sum(theirs[kind].values()))
    return float(gmean(ratios))


def text(view: View) -> str:
    rows = []
    for case in TEXT_CASES:
        ours, peer = (view.only("imputation_text", case, method) for method in ("dagan", "linear_svc"))
        if not ours or not peer:
            rows.append([case, *[NOT_MEASURED] * 5])
            continue
        accuracies = [f"{1 - each['error']:.3f}" for each in (ours, peer)]
        precision = f"{ours['right'] / ours['filled']:.3f}" if ours["filled"] else "none filled"
        shares = [f"{ours['error'] / peer['error']:.2f}", precision, f"{ours['filled'] / ours['cells']:.0%}"]
        rows.append([case, *accuracies, *shares])
    header = ["accuracy", "LinearSVC", "our errors over its", f"precision, asked for {PRECISION}", "cells filled then"]
    return table(["column", *header], rows)


def tables(view: View) -> str:
    parts = {name: name for name in TABLES} | {"all, MCAR": "-mcar-", "all, MAR": "-mar-", "**all**": ""}
    rows = [
        [name, *(number(error_ratio(view, [case for case in TABLE_CASES if part in case], peer)) for peer in PEERS)]
        for name, part in parts.items()
    ]
    return table(["table", *(f"over {peer}" for peer in PEERS)], rows)


def variety(view: View) -> str:
    """A row sums up those of its cases that every method has been measured on."""
    suite = "imputation_variety"
    measured = [case for case in VARIETY_CASES if all(view.only(suite, case, each) for each in ("dagan", *PEERS))]

    def speed(case: str) -> float:
        return float(
            view.only(suite, case, "miceforest")["cpu_seconds"] / view.only(suite, case, "dagan")["cpu_seconds"]
        )

    def row(name: str, part: str) -> list[str]:
        cases, planned = ([case for case in each if part in case] for each in (measured, VARIETY_CASES))
        if not cases:
            return [name, f"0 of {len(planned)}", *[NOT_MEASURED] * (len(PEERS) + 2)]
        ratios = np.array([[error_ratio(view, [case], peer, suite) for peer in PEERS] for case in cases])
        figures = [*gmean(ratios), gmean(ratios.max(1)), gmean([speed(case) for case in cases])]
        return [name, f"{len(cases)} of {len(planned)}", *map(number, figures)]

    parts = {name: f"{name}-" for name in VARIETY} | {"all, MCAR": "-mcar-", "all, MAR": "-mar-", "**all**": ""}
    header = ["table", "masks measured", *(f"over {peer}" for peer in PEERS), "over the best on each mask"]
    return table([*header, "miceforest's CPU time over ours"], [row(name, part) for name, part in parts.items()])


def draws(view: View) -> str:
    rows = []
    for case in coverage.CASES:
        held = [view.get("imputation_draws", case, "dagan", figure) for figure in ("mean", "slope")]
        rows.append([case, str(len(held[0])), *(number(each.mean(), ".0%") for each in held)])
    return table(["gaps", "trials", "the mean is covered", "the coefficient is covered"], rows)


def small(view: View) -> str:
    def errors_of(cases: Sequence[str], method: str) -> pd.Series:
        found = {(c, seed): v for c in cases for seed, v in view.entries("imputation_small", c, method).items()}
        return pd.Series({mask: np.mean(list(v["numbers"].values())) for mask, v in found.items()}, dtype=float)

    rows = []
    for name, cases in SMALL_CASES.items():
        whole = pd.DataFrame({method: errors_of(cases, method) for method in ("dagan", *PEERS)}).dropna()
        behind = whole.mean()["dagan"] / whole.mean().min() if len(whole) else np.nan
        verdict = "best" if behind == 1 else "within 2%" if behind <= NEAR_THE_BEST else "no" if behind > 1 else ""
        means = [number(error, ".3f") for error in whole.mean()]
        rows.append([name, *means, verdict, f"{len(whole)} of {SMALL_MASKS * len(cases)}"])
    return table(["set", "ours", *PEERS, "ours is best", "masks measured"], rows)


def timed(view: View) -> str:
    def seconds(case: str, peer: str) -> np.ndarray:
        return np.array([view.get("imputation_timed", case, method, "seconds").mean() for method in ("dagan", peer)])

    pairs = {f"{case}; peer LinearSVC": seconds(case, "linear_svc") for case in PRODUCTS}
    beside = np.array([seconds(name, "miceforest") for name in TABLES])
    pairs |= {f"{name}; peer miceforest": pair for name, pair in zip(TABLES, beside, strict=True)}
    pairs |= {"**the seven tables, in total**": beside.sum(0), "**their geometric mean**": gmean(beside)}
    rows = [[name, *(number(x, ".1f") for x in (ours, peer, peer / ours))] for name, (ours, peer) in pairs.items()]
    written = table(["fitting and filling", "our seconds", "the peer's", "its time over ours"], rows)
    if million := view.only("imputation_timed", MILLION, "dagan"):
        written += (
            "\n\nA million simulated rows of 20 columns, a fifth of the cells missing, take "
            f"{million['seconds']:.0f} s and {million['gigabytes']:.1f} GB, the table included."
        )
    return written
