"""What is wrong with a batch as a whole, though each of its cells can be read."""

import numpy as np

from .parsing.cells import quote
from .parsing.column import Column, Reading
from .privacy import FEWEST_PEOPLE

OTHER_UNIT = "seems to be in another unit"
FILLED_GAPS = "seems to hold a constant in place of gaps"
FILLED_GAPS_ADVICE = "Leave gaps empty, or train with that value in the setting missing_by_column."


def filled_gaps(column: Column, reading: Reading, people: np.ndarray | None) -> np.ndarray | None:
    """(rows,) the cells that seem to hold one constant in place of gaps, or None."""
    if column.kind == "number":
        numbers = reading.values
        # A sentinel is a gap that is written as a number: it says nothing of whether the other gaps were filled.
        kept = ~column.is_sentinel(numbers)
        constant = column.spread.gap_filler(numbers[kept], column.bounds, None if people is None else people[kept])
        return None if constant is None else numbers == constant
    if column.kind == "category" and "0" in reading.unseen and column.levels:
        zeros = reading.values == len(column.levels) + reading.unseen.index("0")
        are_words = not any(character.isdigit() for level in column.levels for character in level)
        if are_words and zeros.sum() >= max(FEWEST_PEOPLE, (0.05 + 3 * column.rare_share) * len(zeros)):
            return zeros
    return None


def describe_damage(column: Column, reading: Reading, people: np.ndarray | None) -> str | None:
    """Why validation by a derived suite would reject the column, or None."""
    subject = f"column {quote(column.name)}"
    if (filled := filled_gaps(column, reading, people)) is not None:
        constant = reading.values[filled][0] if column.kind == "number" else 0
        where = f"{filled.sum():,} of {len(filled):,} rows are {constant:.15g}"
        return f"{subject} {FILLED_GAPS}: {where}. {FILLED_GAPS_ADVICE}"
    if column.kind == "number":
        numbers = reading.values[~column.is_sentinel(reading.values)]
        if column.spread.in_another_unit(numbers):
            low, high = column.spread.central
            return (
                f"{subject} {OTHER_UNIT}: its median is {np.nanmedian(numbers):,.7g}, and most of the source's values "
                f"are {low:,.7g} to {high:,.7g}. Convert it to the source's unit."
            )
    return None
