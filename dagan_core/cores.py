"""How many cores to use, and running independent jobs on them."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count

T = TypeVar("T")


def available_cores() -> int:
    """The cores this process may use: its affinity and container quota, capped by `OMP_NUM_THREADS`."""
    cores, cap = int(cpu_count()), os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(cap)) if cap.isdigit() and int(cap) > 0 else cores


def run_together(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """Run single-threaded jobs, one to a core, and return their results in order."""
    with ThreadPoolExecutor(available_cores()) as pool:
        return list(pool.map(lambda job: job(), jobs))
