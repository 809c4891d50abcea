"""The figures that need a quiet machine."""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.imputation.accuracy import Measurements, fill, fill_from_text
from benchmarks.imputation.cases import PRODUCTS, TABLES, Case
from benchmarks.records import Key, this_machine
from dagan_core import Imputer, inject

SUITE = "imputation_timed"
MILLION = "a million rows"


def timed() -> Measurements:
    for text_case in PRODUCTS:
        for method in ("dagan", "linear_svc"):
            yield Key(SUITE, text_case.name, method, 0), partial(_time, partial(fill_from_text, text_case, method))
    for table in TABLES:
        for method in ("dagan", "miceforest"):
            yield Key(SUITE, table, method, 0), partial(_time_table, Case(table, "mcar", 30), method)
    yield Key(SUITE, MILLION, "dagan", 0), _in_own_process


def _time(work: Callable[[], object]) -> dict[str, Any]:
    start = time.perf_counter()
    work()
    return {"seconds": round(time.perf_counter() - start, 2), "machine": this_machine()}


def _time_table(case: Case, method: str) -> dict[str, Any]:
    table = case.with_gaps()
    # Neither is charged for its imports.
    import_module("miceforest" if method == "miceforest" else "dagan_core.imputation.members.denoising")
    return _time(partial(fill, method, table, 0))


def _in_own_process() -> dict[str, Any]:
    """So that the peak of memory is this job's alone."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_fill_a_million).result()


def _fill_a_million() -> dict[str, Any]:
    """Simulated: 15 numbers and 5 categories from six hidden factors, with a fifth of the cells missing."""
    rows, random = 1_000_000, np.random.default_rng(0)
    factors = random.normal(size=(rows, 6))
    columns = {f"x{j}": np.tanh(factors @ random.normal(size=6) / 2) + random.normal(0, 0.2, rows) for j in range(15)}
    levels = np.array([f"level {letter}" for letter in "abcdefgh"], object)
    columns |= {f"c{j}": levels[(factors @ random.normal(size=(6, 8))).argmax(1)] for j in range(5)}
    table = inject(pd.DataFrame(columns), "mcar", 0.2)
    values = _time(partial(Imputer().fit_transform, table))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return values | {"gigabytes": round(peak / 1e9, 2)}
