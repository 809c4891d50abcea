"""The moment by which fitting must have stopped."""

import math
import time
from dataclasses import dataclass
from typing import Self

SHARE_FOR_FITTING = 0.85  # the rest is kept for blending, and for the step that is under way when time runs out


class OutOfTime(Exception):
    """Raised inside a model's loop, to abandon that model."""


@dataclass(frozen=True)
class Deadline:
    at: float = math.inf

    @classmethod
    def within(cls, seconds: float | None) -> Self:
        return cls() if seconds is None else cls(time.monotonic() + SHARE_FOR_FITTING * seconds)

    @property
    def left(self) -> float:
        return self.at - time.monotonic()

    def check(self) -> None:
        if self.left <= 0:
            raise OutOfTime
