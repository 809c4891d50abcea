"""Telling row identifiers from measurements and free text. A model that used them would learn the rows by heart."""

import numpy as np
import pandas as pd

from dagan_core.scoring.schema import Column
from dagan_core.tables.column_names import names_a_key

# With fewer rows, distinct values are no evidence, and only the name counts.
_ENOUGH_ROWS = 20


def is_counter(column: Column, cells: pd.Series) -> bool:
    """Whether whole numbers number the rows: by their name, or by never repeating where a measurement would."""
    if not column.integer:
        return False
    numbers = column.read(cells).values
    numbers = numbers[~np.isnan(numbers)]
    unique = len(pd.unique(numbers))
    if names_a_key(column.name):
        return unique > 2 and unique >= 0.9 * len(numbers)
    if len(numbers) < max(_ENOUGH_ROWS, 0.9 * len(cells)):
        return False
    # A counter fills much of its range, even in a sample of the rows. A measurement that did so would repeat: least
    # if it is uniform, and even then about this often.
    span = np.ptp(numbers) + 1
    expected_repeats = len(numbers) + span * np.expm1(-len(numbers) / span)
    return bool(span <= 5 * unique and len(numbers) - unique <= 0.05 * (expected_repeats - 7))


def is_unique_code(name: str, counts: pd.Series) -> bool:
    """Whether texts, given with how often each occurs, are codes that next to never repeat."""
    rows = counts.sum()
    if len(counts) < 3 or len(counts) < 0.9 * rows:
        return False
    if names_a_key(name) and counts.index.str.count(" ").to_numpy().mean() < 2:
        return True
    are_codes = counts.index.str.fullmatch(r"[!-~]+|[A-Za-z]+ #?[0-9]+|[0-9 ()+-]+").mean() >= 0.95
    return bool(rows >= _ENOUGH_ROWS and len(counts) >= 0.95 * rows and are_codes)
