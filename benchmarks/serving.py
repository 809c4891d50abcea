"""Time the registered model as a consumer loads it, and rewrite its table in docs/performance.md.

The model is the one that `dagan run` registers for Adult at default effort. DAGAN_DATA must name the public tables.
"""

import argparse
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import dagan.tasks  # noqa: F401  It turns MLflow's telemetry off, which must precede its import.
from benchmarks.cases import stored_case
from benchmarks.command_line import run_arguments, timed_dagan
from benchmarks.records import RESULTS, ROOT, Key, Records, this_machine
from benchmarks.report.page import fill_blocks
from benchmarks.scores import Values

PAGE = ROOT / "docs" / "performance.md"
KEY = Key("serving", "adult-mnar-50", "dagan", 0)
MOST_MILLISECONDS, LEAST_ROWS_A_SECOND = 5, 50_000
SINGLE_ROWS, BATCH_ROWS, BATCHES = 1000, 100_000, 5


def measure(home: Path) -> Values:
    """Every single row is another one, with gaps as the target has them."""
    import mlflow

    case = stored_case(KEY.case, KEY.seed)
    timed_dagan(*run_arguments(KEY.case, KEY.seed, home))
    mlflow.set_tracking_uri(f"sqlite:///{home / 'mlflow.db'}")
    predict = mlflow.pyfunc.load_model(f"models:/{case.label}@champion").predict
    rows = case.problem().queries.sample(BATCH_ROWS, replace=True, random_state=KEY.seed, ignore_index=True)
    predict(rows.tail(1))
    single = 1000 * _seconds(predict, (rows.iloc[[row]] for row in range(SINGLE_ROWS)))
    return {
        "median_ms": round(float(np.median(single)), 2),
        "p99_ms": round(float(np.quantile(single, 0.99)), 2),
        "rows_a_second": round(BATCH_ROWS / float(np.median(_seconds(predict, [rows] * BATCHES)))),
    }


def _seconds(predict: Callable[[pd.DataFrame], object], requests: Iterable[pd.DataFrame]) -> np.ndarray:
    seconds = []
    for rows in requests:
        start = time.perf_counter()
        predict(rows)
        seconds.append(time.perf_counter() - start)
    return np.array(seconds)


def table(records: Records) -> str:
    if not (found := records.values.get(KEY)):
        return "Not measured."
    single = "met" if found["median_ms"] <= MOST_MILLISECONDS else "**missed**"
    batch = "met" if found["rows_a_second"] >= LEAST_ROWS_A_SECOND else "**missed**"
    return (
        "| Request | Measured | Goal | |\n|---|--:|--:|---|\n"
        f"| One row, median of {SINGLE_ROWS:,} | {found['median_ms']:.1f} ms | {MOST_MILLISECONDS} ms | {single} |\n"
        f"| One row, 99th percentile | {found['p99_ms']:.1f} ms | | |\n"
        f"| {BATCH_ROWS:,} rows | {found['rows_a_second']:,} rows/s | {LEAST_ROWS_A_SECOND:,} rows/s | {batch} |\n\n"
        f"Measured on {found['machine']}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.serving", description=__doc__)
    parser.add_argument("--home", type=Path, help="train in this home, whose cache may save the training")
    options, records = parser.parse_args(), Records(RESULTS, [KEY.suite])
    with TemporaryDirectory() as scratch:
        records.add(KEY, measure((options.home or Path(scratch)).resolve()) | {"machine": this_machine()})
    fill_blocks(PAGE, {KEY.suite: table(records)})
    print(table(records))


if __name__ == "__main__":
    main()
