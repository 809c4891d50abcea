"""The geometry of the page's charts. They are drawn by the templates, so that users' names stay escaped text."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from dagan.tasks.report.content import TargetReport
from dagan_core.evaluation.results import Gain

_CURVE_POINTS = 60
_OVERVIEW_COLUMNS = 24


@dataclass(frozen=True)
class Axis:
    """A scale for gains that always holds 0."""

    low: float
    high: float

    @classmethod
    def around(cls, gains: Iterable[Gain]) -> "Axis":
        bounds = [0.0, *(bound for gain in gains for bound in (gain.low, gain.high))]
        low, high = max(min(bounds), -1), max(bounds)
        margin = max(0.06 * (high - low), 0.005)
        return cls(low - margin, high + margin)

    def at(self, value: float) -> str:
        """The position of a value, as a percentage of the chart's width."""
        return f"{np.clip((value - self.low) / (self.high - self.low), 0, 1):.1%}"


@dataclass(frozen=True)
class Curve:
    """A line in a box of 100 by 100. `steps` and `values` are its first and its last."""

    points: str
    steps: tuple[int, int]
    values: tuple[float, float]


def curve(points: list[tuple[int, float]]) -> Curve | None:
    """None if no value is finite."""
    finite = np.array([point for point in points if np.isfinite(point[1])])
    if not len(finite):
        return None
    steps, values = finite[np.unique(np.linspace(0, len(finite) - 1, _CURVE_POINTS).astype(int))].T
    across = 100 * (steps - steps[0]) / max(np.ptp(steps), 1)
    down = 95 - 90 * (values - values.min()) / np.ptp(values) if np.ptp(values) else np.full(len(values), 50)
    line = [f"{x:.1f},{y:.0f}" for x, y in zip(across, down, strict=True)]
    return Curve(
        # A line needs two points to show at all; with round caps, one point twice is a dot.
        points=" ".join(line if len(line) > 1 else 2 * line),
        steps=(int(steps[0]), int(steps[-1])),
        values=(values[0], values[-1]),
    )


def overview_columns(targets: Iterable[TargetReport]) -> list[str]:
    """The columns whose missing rates changed most over all targets."""
    change: Counter[str] = Counter()
    for target in targets:
        change.update({column.name: round(1000 * abs(column.change)) for column in target.profile.changed})
    return [name for name, _ in change.most_common(_OVERVIEW_COLUMNS)]
