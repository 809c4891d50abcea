"""The parts of a date that repeat, which a count of days hides from a model."""

import numpy as np

DAYS_IN = {"hour": 1.0, "weekday": 7.0, "season": 365.2425}
_DAYS_SINCE_START = {"hour": 0, "weekday": 3, "season": 0}  # 1970 began on a Thursday


def phase(days: np.ndarray, part: str) -> np.ndarray:
    """How far through its day, week (from Monday) or year each of `days` since 1970 is, in [0, 1). NaN stays NaN."""
    return (days + _DAYS_SINCE_START[part]) / DAYS_IN[part] % 1


def repeating_parts(days: np.ndarray) -> list[str]:
    """The parts that vary among these dates, and come round more than once."""
    days = days[~np.isnan(days)]
    varies = {"hour": np.unique(days % 1).size > 1, "weekday": np.unique(days // 1 % 7).size > 1, "season": True}
    return [part for part, period in DAYS_IN.items() if days.size and varies[part] and np.ptp(days) > 1.1 * period]
