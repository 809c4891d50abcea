"""The tables of docs/imputation.md, from the records."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import gmean

from benchmarks.imputation.accuracy import PRECISION
from benchmarks.imputation.cases import PRODUCTS, SMALL_SETS, TABLES, TEXT_CASES, Case, small_cases, table_cases
from benchmarks.imputation.peers import PEERS
from benchmarks.imputation.timing import MILLION, SUITE
from benchmarks.records import ROOT, Key, Records
from benchmarks.report.view import NOT_MEASURED, table

PAGE = ROOT / "docs" / "imputation.md"
NEAR_THE_BEST = 1.02


def render(records: Records) -> dict[str, str]:
    return {"text": _text(records), "tables": _tables(records), "small": _small(records), "timed": _timed(records)}


def error_ratios(records: Records, suite: str, cases: Sequence[Case], peer: str) -> list[float]:
    """Our error over the peer's, for each case's numbers and for its categories, on the columns that both filled."""
    ratios = []
    for case in cases:
        ours, theirs = (records.values.get(Key(suite, case.name, method, case.seed)) for method in ("dagan", peer))
        for kind in ("numbers", "categories"):
            if ours and theirs and theirs[kind]:
                ratios.append(sum(ours[kind][name] for name in theirs[kind]) / sum(theirs[kind].values()))
    return ratios


def _mean(ratios: Sequence[float]) -> str:
    return f"{gmean(ratios):.2f}" if ratios else NOT_MEASURED


def _text(records: Records) -> str:
    rows = []
    for case in TEXT_CASES:
        ours, peer = (
            records.values.get(Key("imputation_text", case.name, each, 0)) for each in ("dagan", "linear_svc")
        )
        if not ours or not peer:
            rows.append([case.name, *[NOT_MEASURED] * 5])
            continue
        accuracies = [f"{1 - each['error']:.3f}" for each in (ours, peer)]
        precision = f"{ours['right'] / ours['filled']:.3f}" if ours["filled"] else "none filled"
        shares = [f"{ours['error'] / peer['error']:.2f}", precision, f"{ours['filled'] / ours['cells']:.0%}"]
        rows.append([case.name, *accuracies, *shares])
    header = ["accuracy", "LinearSVC", "our errors over its", f"precision, asked for {PRECISION}", "cells filled then"]
    return table(["column", *header], rows)


def _tables(records: Records) -> str:
    def row(name: str, cases: Sequence[Case]) -> list[str]:
        cells = []
        for peer in PEERS:
            done = sum(Key("imputation_tables", case.name, peer, case.seed) in records.values for case in cases)
            partly = f" ({done} of {len(cases)} cases)" if 0 < done < len(cases) else ""
            cells.append(_mean(error_ratios(records, "imputation_tables", cases, peer)) + partly)
        return [name, *cells]

    cases = table_cases()
    rows = [row(name, [case for case in cases if case.table == name]) for name in TABLES]
    rows += [
        row(f"all, {each.upper()}", [case for case in cases if case.mechanism == each]) for each in ("mcar", "mar")
    ]
    return table(["table", *(f"over {peer}" for peer in PEERS)], [*rows, row("**all**", cases)])


def _small(records: Records) -> str:
    rows, methods, every = [], ("dagan", *PEERS), small_cases()
    for name in SMALL_SETS:
        cases = [case for case in every if case.table == name]
        found = [[records.values.get(Key("imputation_small", c.name, m, c.seed)) for m in methods] for c in cases]
        whole = [[np.mean(list(each["numbers"].values())) for each in row if each] for row in found if all(row)]
        if not whole:
            rows.append([name, *[NOT_MEASURED] * 6])
            continue
        errors = np.mean(whole, 0)
        verdict = (
            "best" if errors[0] == errors.min() else "within 2%" if errors[0] <= NEAR_THE_BEST * errors.min() else "no"
        )
        rows.append([name, *(f"{error:.3f}" for error in errors), verdict, f"{len(whole)} of {len(cases)}"])
    return table(["set", "ours", *PEERS, "ours is best", "masks measured"], rows)


def _timed(records: Records) -> str:
    found = {(key.case, key.method): values for key, values in records.values.items() if key.suite == SUITE}
    if (MILLION, "dagan") not in found:
        return "Not measured yet."
    seconds = {key: values["seconds"] for key, values in found.items()}
    pairs = {f"{c.name}; peer LinearSVC": (seconds[c.name, "dagan"], seconds[c.name, "linear_svc"]) for c in PRODUCTS}
    beside = np.array([(seconds[name, "dagan"], seconds[name, "miceforest"]) for name in TABLES])
    pairs |= {f"{name}; peer miceforest": pair for name, pair in zip(TABLES, beside, strict=True)}
    pairs |= {"**the seven tables, in total**": beside.sum(0), "**their geometric mean**": gmean(beside)}
    rows = [[name, f"{ours:.1f}", f"{peer:.1f}", f"{peer / ours:.1f}"] for name, (ours, peer) in pairs.items()]
    return table(["fitting and filling", "our seconds", "the peer's", "its time over ours"], rows) + (
        "\n\nA million simulated rows of 20 columns, a fifth of the cells missing, take {seconds:.0f} s and "
        "{gigabytes:.1f} GB, the table included. Measured on {machine}."
    ).format(**found[MILLION, "dagan"])
