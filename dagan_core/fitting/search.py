"""Random search over hyperparameters. The caller draws and fits each trial; this keeps time and the best results."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from threading import Lock
from typing import Any, Generic, NamedTuple, TypeVar

from dagan_core.fitting.deadline import Deadline, OutOfTime

T = TypeVar("T")


class Trial(NamedTuple):
    model: str
    settings: dict[str, Any]
    loss: float
    seconds: float = 0.0


class RandomSearch(Generic[T]):
    """Keeps every trial's record, but only the `keep` best results of each slot. Threads may share one."""

    def __init__(self, deadline: Deadline, keep: int = 1) -> None:
        self.deadline, self.keep, self._lock = deadline, keep, Lock()
        self.trials: list[Trial] = []
        self._leaders: dict[int, list[tuple[float, T]]] = {}

    def run(self, attempt: Callable[[int], None], numbers: Iterable[int]) -> None:
        """Attempt one number after another, at least one, until time is up."""
        with suppress(OutOfTime):
            for number in numbers:
                attempt(number)
                self.deadline.check()

    def record(self, slot: int, trial: Trial, result: T) -> None:
        with self._lock:
            self.trials.append(trial)
            entries = [*self._leaders.get(slot, []), (trial.loss, result)]
            self._leaders[slot] = sorted(entries, key=lambda entry: entry[0])[: self.keep]

    @property
    def best(self) -> list[T]:
        return [result for slot in sorted(self._leaders) for _, result in self._leaders[slot]]
