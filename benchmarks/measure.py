"""Making measurements, in worker processes."""

import os
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from importlib import import_module
from multiprocessing import get_context

from threadpoolctl import threadpool_limits

from benchmarks import command_line, peers, product
from benchmarks.cases import Problem
from benchmarks.records import Key, Records, engine_digest, this_machine
from benchmarks.scores import Answer, Values, score
from benchmarks.suites import PEERS, SUITES

METHODS: dict[str, Callable[[Problem, int], Answer]] = {
    **{name: getattr(peers, name) for name in PEERS},
    **product.METHODS,
}
# The only methods that see the targets' labels, and the classifier that each one trains on them.
ORACLES = {"oracle": "unadapted", "dagan_oracle": "dagan"}


def measure_all(keys: Sequence[Key], records: Records, jobs: int) -> int:
    """Make and store each measurement, and return how many failed."""
    timed = [key for key in keys if SUITES[key.suite].timed]
    untimed = [key for key in keys if key not in timed]
    return _run(untimed, records, jobs, _use_one_thread) + _run(timed, records, 1, _import_libraries)


def measure(key: Key) -> Values:
    suite = SUITES[key.suite]
    # A peer's time is only comparable with the product's from the same run, so the two go stale together.
    depends_on_engine = suite.timed or key.method not in (*PEERS, "oracle")
    stamp: Values = {"engine": engine_digest(key.method.startswith("paper"))} if depends_on_engine else {}
    if suite.timed:
        stamp["machine"] = this_machine()
    if key.method == "cli_times":
        return command_line.time_commands(key.case, key.seed) | stamp

    case = suite.load(key.case, key.seed)
    problem = case.oracle_problem() if key.method in ORACLES else case.problem()
    start = time.perf_counter()
    if key.method == "cli":
        answer = command_line.run_and_predict(key.case, problem, key.seed)
    else:
        answer = METHODS[ORACLES.get(key.method, key.method)](problem, key.seed)
    if suite.timed:
        stamp["seconds"] = round(time.perf_counter() - start, 2)
    return score(answer, case.truth) | stamp


def _run(keys: Sequence[Key], records: Records, jobs: int, prepare: Callable[[], None]) -> int:
    failures = 0
    pool = ProcessPoolExecutor(jobs, get_context("spawn"), initializer=prepare)
    try:
        running = {pool.submit(measure, key): key for key in keys}
        for done, future in enumerate(as_completed(running), start=1):
            key = running[future]
            if error := future.exception():
                failures += 1
                print(f"[{done}/{len(keys)}] {key} failed:", *traceback.format_exception(error), file=sys.stderr)
                continue
            records.add(key, future.result())
            figures = ", ".join(f"{name} {value}" for name, value in future.result().items() if type(value) is float)
            print(f"[{done}/{len(keys)}] {key}: {figures}", file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)
    return failures


def _use_one_thread() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    threadpool_limits(1)


def _import_libraries() -> None:
    """Keep imports out of the timings, for the product and its peer alike."""
    for name in ("miceforest", "dagan_core.generators.training"):
        import_module(name)
