"""Numbers such as -999 that are written for gaps. Each column stores those that cannot be values of its own."""

import numpy as np

# Stored columns of format 1 depend on this list: add new codes to the one below it.
NINES = (-99.0, *(sign * float("9" * n + tail) for sign in (1, -1) for n in range(3, 10) for tail in ("", ".9")))
# These are more often true values, so they must lie farther out.
OTHER_CODES = (
    *(99.0, 99.9, 99.99, 777.0, 888.0, 997.0, 998.0, 999.99, 7777.0, 8888.0, 9997.0, 9998.0, 88888.0),
    *(-1.0, -7.0, -8.0, -9.0, -9.9, -77.0, -88.0, -99.9, -777.0, -888.0, -998.0, -999.99, -7777.0, -8888.0),
    *(-32768.0, 32767.0, 65535.0, -2147483648.0, 2147483647.0),
)
CODES = frozenset(NINES + OTHER_CODES)


def span_of(least: float, greatest: float) -> float:
    """The width of a range; for a constant, its size."""
    return (greatest - least) or abs(greatest) or 1.0


def far_nines(least: float, greatest: float) -> tuple[float, ...]:
    """The `NINES` that lie outside a range by more than its width, or are negative where it is not."""
    span = span_of(least, greatest)
    low = max(least - span, 0 if least >= 0 else -np.inf)
    return tuple(code for code in NINES if not low <= code <= greatest + span)


def choose_sentinels(ordered: np.ndarray, places: int) -> tuple[float, ...]:
    """The codes that are gaps in a column whose source has these numbers, ascending, with that many decimals."""
    shares = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)
    least, low, lower, middle, upper, high, greatest = (float(ordered[round(q * (len(ordered) - 1))]) for q in shares)
    reach = 3 * span_of(least, greatest)
    floor = least - reach
    if least >= 0 and (greatest - least > 2 or places):
        # Counts and skewed amounts end at zero. A temperature in tenths may go on to -1.0, so that is left to
        # validation, which sees whether the batch has other negative values.
        is_an_amount = places != 1 or (least > 0 and high - middle > 1.5 * (middle - low))
        floor = 0.0 if is_an_amount else min(0.0, middle - 3 * (upper - lower))
    others = (code for code in OTHER_CODES if not floor <= code <= greatest + reach)
    return tuple(sorted((*far_nines(least, greatest), *others)))
