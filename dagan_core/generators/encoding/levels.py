"""Each column as a short list of real values, its levels. A cell is the number of its level."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

MISSING = -1
MOST_LEVELS, MOST_DISCRETE_LEVELS = 256, 32  # a cell is stored in one byte
FEWEST_CONTINUOUS_LEVELS, LARGEST_SPIKE = 5, 0.6  # a spike is the commonest value's share of the rows


@dataclass(frozen=True)
class Codec:
    """Continuous columns are modelled on a line. Categories, and numbers with few or one dominant value, are not."""

    levels: np.ndarray  # (width, MOST_LEVELS) ascending, then NaN
    continuous: np.ndarray  # (width,)
    categorical: np.ndarray  # (width,)

    @classmethod
    def fit(cls, values: np.ndarray, codes: np.ndarray) -> Self:
        """From (rows, width) values; `codes` is the number of codes of each category, and 0 for numbers."""
        levels, continuous = np.full((len(codes), MOST_LEVELS), np.nan), np.zeros(len(codes), bool)
        for j, cells in enumerate(values.T):
            seen = cells[~np.isnan(cells)]
            found, counts = np.unique(seen if len(seen) else [0.0], return_counts=True)
            if not codes[j]:
                continuous[j] = len(found) >= FEWEST_CONTINUOUS_LEVELS and counts.max() < LARGEST_SPIKE * len(seen)
                found = _thin(found, counts, continuous[j])
            levels[j, : len(found)] = found
        return cls(levels, continuous, codes > 0)

    @property
    def sizes(self) -> np.ndarray:
        """(width,) the number of levels of each column."""
        return (~np.isnan(self.levels)).sum(1)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """(rows, width) the nearest level of each value, or MISSING."""
        cells = np.empty(values.shape, np.int64)
        for j, size in enumerate(self.sizes):
            cells[:, j] = np.searchsorted(self.levels[j, : size - 1] / 2 + self.levels[j, 1:size] / 2, values[:, j])
        return np.where(np.isnan(values), MISSING, cells)

    def decode(self, cells: np.ndarray) -> np.ndarray:
        return np.where(cells == MISSING, np.nan, self.levels[np.arange(cells.shape[-1]), cells])

    def count(self, cells: np.ndarray) -> np.ndarray:
        """(width, MOST_LEVELS) how often each level is observed."""
        return np.stack([np.bincount(column[column != MISSING], minlength=MOST_LEVELS) for column in cells.T])


def place(levels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Where a column's levels stand on a line of about unit spread, given each one's share of the rows.

    Normal scores tame skew and outliers but bend linear relations between columns; a linear scale does the
    opposite. The mean of the two models tables better than either.
    """
    rank = shares.cumsum() - shares / 2
    low, middle, high = np.interp([0.1, 0.5, 0.9], rank, levels)
    linear = (levels - middle) / ((high - low) or np.ptp(levels) or 1) * 2.56  # a normal's 10% to 90% range
    return (ndtri(rank.clip(1e-5, 1 - 1e-5)) + 3 * np.tanh(linear / 3)) / 2


def _thin(found: np.ndarray, counts: np.ndarray, continuous: bool) -> np.ndarray:
    """At most as many of the distinct values as a column may have levels."""
    if len(found) <= (MOST_LEVELS if continuous else MOST_DISCRETE_LEVELS):
        return found
    if continuous:  # even steps in rank, and more of them in the tails
        ranks = np.r_[np.linspace(0, 1, MOST_LEVELS - 64), ndtr(np.linspace(-3.5, 3.5, 64))]
        return np.unique(np.quantile(found, ranks, weights=counts, method="inverted_cdf"))
    rest = np.where(counts == counts.max(), 1, counts)
    ranks = np.linspace(0, 1, MOST_DISCRETE_LEVELS - 1)
    return np.union1d(np.quantile(found, ranks, weights=rest, method="inverted_cdf"), found[counts.argmax()])
