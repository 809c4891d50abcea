"""Making measurements, in worker processes."""

import os
import platform
import sys
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from importlib import import_module
from multiprocessing import get_context

from threadpoolctl import threadpool_limits

from benchmarks.records import Key, Records
from benchmarks.scores import Values
from benchmarks.suites import SUITES, code_of
from dagan_core.fitting.cores import available_cores


def measure_all(keys: Sequence[Key], records: Records, jobs: int, timing: bool) -> int:
    """Make and store each measurement, and return how many failed. With `timing`, a timed one has all the cores."""
    timed = [key for key in keys if timing and SUITES[key.suite].timed]
    untimed = [key for key in keys if key not in timed]
    return _run(untimed, records, jobs, _use_one_thread) + _run(timed, records, 1, _import_libraries)


def measure(key: Key) -> Values:
    suite, stamp = SUITES[key.suite], {"code": code_of(key)}
    if suite.timed:
        stamp["machine"] = f"{available_cores()} {platform.machine()} cores, {platform.system()}"
    return suite.measure(key.case, key.method, key.seed) | stamp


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
    for name in ("miceforest", "dagan_core.imputation.members.denoising"):
        import_module(name)
