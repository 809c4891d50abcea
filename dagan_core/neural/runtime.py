"""Where torch work runs, and with which random numbers."""

import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

import numpy as np
import torch

from dagan_core.fitting.cores import run_together
from dagan_core.scoring.errors import InputError
from dagan_core.settings import MethodSettings

T = TypeVar("T")

CELLS_WORTH_A_GPU = 1_000_000  # below this, launching kernels takes longer than the arithmetic
_loading_cuda = threading.Lock()


def choose_device(settings: MethodSettings, cells: int) -> torch.device:
    """The device for training on a table of `cells` cells."""
    present = torch.cuda.is_available()
    if settings.device == "cuda" and not present:
        raise InputError('The device "cuda" was asked for, but torch finds no GPU. Use "auto" or "cpu".')
    worthwhile = settings.device == "auto" and present and cells >= CELLS_WORTH_A_GPU
    if settings.device != "cuda" and not worthwhile:
        return torch.device("cpu")
    _load_cuda_linalg()
    return torch.device("cuda")


def _load_cuda_linalg() -> None:
    """A CUDA build loads its linear algebra at the first call, which fails if two threads make it at once."""
    if torch.backends.cuda.is_built():
        with _loading_cuda:
            torch.linalg.inv(torch.ones(1, 1, device="cuda"))


def seeded(seed: int | list[int], device: torch.device | str = "cpu") -> torch.Generator:
    """A random generator of the job's own. A list names one of many independent streams."""
    return torch.Generator(device).manual_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))


def work_alone() -> None:
    """Call at the start of a job: keeps this thread's torch work on one core, and off slow denormal arithmetic."""
    torch.get_num_threads()  # a thread's first call takes over the process's setting, and must not come later
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


def run_torch(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """`run_together`, for jobs that use torch. The thread count that the caller's own torch work uses is kept."""
    threads = torch.get_num_threads()

    def alone(job: Callable[[], T]) -> T:
        work_alone()
        return job()

    try:
        return run_together(partial(alone, job) for job in jobs)
    finally:
        torch.set_num_threads(threads)


def uniform(shape: tuple[int, ...], random: torch.Generator) -> torch.Tensor:
    return torch.rand(shape, generator=random, device=random.device)


def normal(shape: tuple[int, ...], random: torch.Generator) -> torch.Tensor:
    return torch.randn(shape, generator=random, device=random.device)


def integers(below: int, count: int, random: torch.Generator) -> torch.Tensor:
    return torch.randint(below, (count,), generator=random, device=random.device)


def choose(weights: torch.Tensor, random: torch.Generator) -> torch.Tensor:
    """(rows,) one index a row, in proportion to (rows, options) `weights`."""
    running = weights.cumsum(1)
    uniforms = uniform((len(weights), 1), random) * running[:, -1:]
    return torch.searchsorted(running, uniforms, right=True)[:, 0].clamp_(max=weights.shape[1] - 1)
