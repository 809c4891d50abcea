"""Turning the steps of jobs that run side by side into one fraction."""

from collections.abc import Callable
from functools import partial
from itertools import count

Progress = Callable[[float], None] | None


def ticker(progress: Progress, steps: int, start: float = 0.0, end: float = 1.0) -> Callable[[], None]:
    """A function to call after each of `steps` steps. It reports a fraction from `start` to `end`."""
    done = count(1)

    def tick() -> None:
        if progress:
            progress(start + (end - start) * min(1, next(done) / steps))

    return tick


def shared(progress: Progress, jobs: int) -> list[Callable[[float], None]]:
    """A function for each job to report its own fraction to. Their mean goes to `progress`."""
    fractions = [0.0] * jobs

    def report(job: int, fraction: float) -> None:
        fractions[job] = fraction
        if progress:
            progress(sum(fractions) / jobs)

    return [partial(report, job) for job in range(jobs)]
