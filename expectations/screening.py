"""Sparing a small batch the expectations that it meets with room to spare.

Great Expectations takes about 5 ms for each expectation, however few the rows, which is most of what a small batch
costs. Screening never fails an expectation: whatever it is unsure of, Great Expectations decides.
"""

from math import ceil, floor
from typing import Any

import numpy as np
import pandas as pd
from great_expectations.expectations.expectation import Expectation

from dagan.expectations.suite import LEVELS, OVERLAP, RANGE, TYPE, UNIT

MOST_ROWS = 1000
# An expectation with any other argument, such as a row condition or a strict bound, is not screened.
_UNDERSTOOD = {"column", "mostly", "type_", "value_set", "min_value", "max_value", "quantile_ranges"}


def is_plainly_met(expectation: Expectation, frame: pd.DataFrame) -> bool:
    """Whether every cell of the column is of a kind, or within bounds, that makes the expectation hold."""
    kind, given = expectation.expectation_type, expectation.configuration.kwargs
    if len(frame) > MOST_ROWS or given.keys() - _UNDERSTOOD or given.get("column") not in frame:
        return False
    cells = frame[given["column"]]
    if kind == LEVELS:
        return isinstance(cells.dtype, pd.CategoricalDtype) and set(cells.dropna()) <= set(given["value_set"])
    if cells.dtype != np.float64:
        return False
    if kind == TYPE:
        return bool(given["type_"] == "float64")
    numbers = np.sort(cells.to_numpy())[: cells.count()]
    if kind == RANGE or (kind == UNIT and len(numbers)):
        return _within(numbers, given.get("min_value"), given.get("max_value"))
    if kind == OVERLAP and len(numbers):
        # However a quantile is interpolated, it lies between the two numbers beside its place.
        places = (share * (len(numbers) - 1) for share in given["quantile_ranges"]["quantiles"])
        wanted = zip(places, given["quantile_ranges"]["value_ranges"], strict=False)
        return all(_within(numbers[floor(place) : ceil(place) + 1], *bounds) for place, bounds in wanted)
    return False


def _within(numbers: np.ndarray, low: Any, high: Any) -> bool:
    low, high = -np.inf if low is None else low, np.inf if high is None else high
    are_numbers = isinstance(low, int | float) and isinstance(high, int | float)
    return are_numbers and bool(((low <= numbers) & (numbers <= high)).all())
