"""What a stored model may keep of its source: nothing that few people have, and no row's exact number."""

import math

import numpy as np

# A name, word or category is stored only if at least this many people have it.
FEWEST_PEOPLE = 5


def fewest_people(people: int) -> int:
    """`FEWEST_PEOPLE`, for a table of that many. Under 50 people it would leave little, so a tenth will do, or two."""
    return min(FEWEST_PEOPLE, max(2, people // 10))


def once_per_person(values: np.ndarray, people: np.ndarray | None) -> np.ndarray:
    """`values` (rows,) without one person's repeats of a value. `people` (rows,) numbers them; None is one a row."""
    if people is None:
        return values
    order = np.lexsort((values, people))
    values, people = values[order], people[order]
    return values[np.r_[True, (values[1:] != values[:-1]) | (people[1:] != people[:-1])][: len(values)]]


def round_range(least: float, greatest: float) -> tuple[float, float]:
    """The range, widened to round ends: at most 30 steps across it, and at most three digits."""
    size = max(abs(least), abs(greatest))
    step = max(greatest / 3 - least / 3, size / 100)
    return _to_step(least, step, up=False), _to_step(greatest, step, up=True)


def round_digits(number: float, digits: int, up: bool) -> float:
    """The number, rounded up or down to that many significant digits."""
    return _to_step(number, abs(number) / 10 ** (digits - 1), up)


def _to_step(number: float, step: float, up: bool) -> float:
    """Round to a multiple of the greatest power of ten that `step` holds."""
    if step < 1e-300:
        return 0.0
    power = math.floor(math.log10(step))
    # Rounding first keeps 0.3 / 0.1 from counting as less than 3.
    steps = (math.ceil if up else math.floor)(round(number / 10.0**power, 9))
    return float(np.nan_to_num(float(f"{steps}e{power}")))
