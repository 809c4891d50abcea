"""Each method's error on the imputer's cases, and the time that it takes."""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from typing import Any

import pandas as pd

from benchmarks.imputation.cases import MILLION, TEXT_CASES, Case
from benchmarks.imputation.peers import PEERS, linear_svc
from benchmarks.scores import Values
from benchmarks.simulation import LABEL, Tables
from dagan_core import Imputer, inject

PRECISION = 0.95


def from_tables(name: str, method: str, seed: int) -> Values:
    case = Case.named(name, seed)
    return case.errors(_fill(case.with_gaps(), method, seed))


def from_variety(name: str, method: str, seed: int) -> Values:
    """With the CPU seconds of one thread, so that the slow peers need not run again to be timed."""
    case = Case.named(name, seed)
    table = case.with_gaps()
    for library in ("miceforest", "dagan_core.imputation.members.denoising"):
        import_module(library)
    start = time.process_time()
    filled = _fill(table, method, seed)
    return {"cpu_seconds": round(time.process_time() - start, 2)} | case.errors(filled)


def from_text(name: str, method: str, seed: int) -> Values:
    case = TEXT_CASES[name]
    train, test = case.split()
    truth, inputs = test[case.column], list(case.inputs)
    if method == "linear_svc":
        return {"error": float((linear_svc(train[inputs], train[case.column], test[inputs]) != truth).mean())}
    imputer, hidden = Imputer([case.column], random_state=seed).fit(train), test.assign(**{case.column: None})
    every = imputer.fill(hidden).table[case.column]
    sure = imputer.set_params(min_precision=PRECISION).fill(hidden).table[case.column].dropna()
    right = int((sure == truth[sure.index]).sum())
    return {"error": float((every != truth).mean()), "cells": len(truth), "filled": len(sure), "right": right}


def timed(name: str, method: str, seed: int) -> Values:
    if name in TEXT_CASES:
        return _time(from_text, name, method, seed)
    if name != MILLION:
        return _time(_fill, Case(name, "mcar", 30).with_gaps(), method, seed)
    # In a process of its own, so that the peak of memory is this job's alone.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_fill_a_million, seed).result()


def _fill(table: pd.DataFrame, method: str, seed: int) -> pd.DataFrame:
    return PEERS[method](table, seed) if method in PEERS else Imputer(random_state=seed).fit_transform(table)


def _time(work: Callable[..., object], *arguments: Any) -> Values:
    start = time.perf_counter()
    work(*arguments)
    return {"seconds": round(time.perf_counter() - start, 2)}


def _fill_a_million(seed: int) -> Values:
    table = inject(Tables(10**6, 20).simulate(10**6, site=0, seed=seed).drop(columns=LABEL), "mcar", 0.2)
    values = _time(_fill, table, "dagan", seed)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return values | {"gigabytes": round(peak / 1e9, 2)}
