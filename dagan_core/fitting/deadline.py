"""The moment by which fitting must have stopped."""

import math
import time
from dataclasses import dataclass
from typing import Self


class OutOfTime(Exception):
    """Raised inside a model's loop, to abandon that model."""


@dataclass(frozen=True)
class Deadline:
    at: float = math.inf

    @classmethod
    def within(cls, seconds: float | None) -> Self:
        return cls() if seconds is None else cls(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        return self.at - time.monotonic()

    def check(self, _progress: object = None) -> None:
        """Also serves as a progress callback."""
        if self.left <= 0:
            raise OutOfTime
