"""Round numbers that stand in for a column's real values in a stored model, which must hold no value of one row."""

import numpy as np

EXTREME_ROWS = 3  # at each end of a column, which no quantile comes near
LEEWAY = 0.1  # of a quantile's distance from the median, plus the quartiles' from each other


def roundest(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Elementwise, the number with the fewest digits in the middle half of `low` to `high`."""
    middle, half = low / 2 + high / 2, high / 4 - low / 4
    # Every range as long as a step holds a multiple of it. It may also hold one of a step that is ten times as long.
    step = 10 ** np.floor(np.log10(np.where(half > 0, 2 * half, 1)))
    fine, coarse = (np.round(middle / each) * each for each in (step, 10 * step))
    chosen = np.where(np.abs(coarse - middle) <= half, coarse, fine)
    return np.where(half > 0, [float(f"{number:.15g}") for number in chosen], middle)


def rounded_quantiles(cells: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The quantiles of (rows,) `cells` at `ranks`, to about two digits of the column's spread."""
    ordered = np.sort(cells[~np.isnan(cells)])
    if len(ordered) < 2:
        return np.zeros(len(ranks))
    last, left_out = len(ordered) - 1, min(EXTREME_ROWS, len(ordered) // 4)
    places = np.round(np.r_[0.25, 0.5, 0.75, ranks] * last).astype(int).clip(left_out, last - left_out)
    (lower, median, upper), quantiles = ordered[places[:3]], ordered[places[3:]]
    leeway = LEEWAY * (np.abs(quantiles - median) + upper - lower)
    return roundest(quantiles - leeway, quantiles + leeway)
