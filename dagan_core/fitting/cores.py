"""How many cores to use, and running independent jobs on them.

Every job is single-threaded and seeded on its own, so results do not depend on the number of cores.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from joblib import cpu_count

T = TypeVar("T")


def available_cores() -> int:
    """The cores this process may use: its affinity and container quota, capped by `OMP_NUM_THREADS`."""
    cores, cap = int(cpu_count()), os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(cap)) if cap.isdigit() and int(cap) > 0 else cores


def run_together(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """Run jobs, one to a core, and return their results in order.

    All callers in the process share the same workers, so stages that run side by side never oversubscribe the
    cores. For the same reason a job must not call this function: it would wait for its own worker.
    """
    futures = [_workers(os.getpid()).submit(job) for job in jobs]
    try:
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


@cache
def _workers(process: int) -> ThreadPoolExecutor:
    """Keyed on the process, because a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(available_cores(), thread_name_prefix=f"dagan-{process}")
