"""How fast `fit` is on real sites, and how fast its model scores beside the bagged peer."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks.cases import stored_case
from benchmarks.scores import Values
from dagan_core import AdaptiveClassifier
from dagan_core.scoring.sites import SITE_COLUMN

SINGLE_ROWS, BATCH_ROWS = 200, 100_000


def measure(name: str, method: str, seed: int) -> Values:
    """Each figure is a pair: seconds by the clock, and CPU seconds."""
    problem, model = stored_case(name, seed).problem(), AdaptiveClassifier(random_state=seed)
    fit = _timed(partial(model.fit, problem.features, problem.labels, problem.targets))
    chosen = np.random.default_rng(seed).integers(len(problem.queries), size=BATCH_ROWS)
    rows = problem.queries.iloc[chosen].reset_index(drop=True)
    named = rows.assign(**{SITE_COLUMN: problem.sites[chosen]})
    single = [_timed(partial(model.predict_proba, named.iloc[[row]])) for row in range(SINGLE_ROWS)]
    # The peer trains and scores in one call, so its scoring is what the further rows add.
    many, one = (_timed(partial(peers.bagged, replace(problem, queries=each), seed)) for each in (rows, rows.head(1)))
    figures = {
        "fit": fit,
        "batch": _timed(partial(model.predict_proba, named)),
        "general batch": _timed(partial(model.predict_proba, rows)),
        "bagged batch": many - one,
        "one row": np.median(single, 0),
    }
    return {
        what: dict(zip(("seconds", "cpu_seconds"), pair.round(5).tolist(), strict=True))
        for what, pair in figures.items()
    }


def _timed(work: Callable[[], object]) -> np.ndarray:
    start = np.array([time.perf_counter(), time.process_time()])
    work()
    return np.array([time.perf_counter(), time.process_time()]) - start
