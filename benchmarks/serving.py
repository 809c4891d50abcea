"""The speed of the model that `dagan run` registers, as a consumer loads it."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat, timeit

import numpy as np

import dagan.tasks  # noqa: F401  It turns MLflow's telemetry off, which must precede its import.
from benchmarks.cases import stored_case
from benchmarks.command_line import run_arguments, timed_dagan
from benchmarks.scores import Values

SINGLE_ROWS, BATCH_ROWS, BATCHES = 1000, 100_000, 5


def measure(name: str, method: str, seed: int) -> Values:
    """Every single row is another one, with gaps as the target has them."""
    import mlflow

    case = stored_case(name, seed)
    with TemporaryDirectory() as home:
        timed_dagan(*run_arguments(name, seed, Path(home)))
        mlflow.set_tracking_uri(f"sqlite:///{Path(home, 'mlflow.db')}")
        predict = mlflow.pyfunc.load_model(f"models:/{case.label}@champion").predict
    rows = case.problem().queries.sample(BATCH_ROWS, replace=True, random_state=seed, ignore_index=True)
    predict(rows.tail(1))
    # timeit would otherwise turn the garbage collector off, and hide its pauses.
    single = [1000 * timeit(partial(predict, rows.iloc[[row]]), "gc.enable()", number=1) for row in range(SINGLE_ROWS)]
    batches = repeat(partial(predict, rows), "gc.enable()", repeat=BATCHES, number=1)
    return {
        "median_ms": round(float(np.median(single)), 2),
        "p99_ms": round(float(np.quantile(single, 0.99)), 2),
        "rows_a_second": round(BATCH_ROWS / float(np.median(batches))),
    }
