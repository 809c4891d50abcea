"""Rows as the vectors that the paper's networks read and write."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

QUANTILES = 256
MOST_LEVELS = 64  # rarer categories read as none of these, and are never generated


@dataclass(frozen=True)
class Vectoriser:
    """A number becomes its rank, scaled to [-1, 1], and a category its one-hot code. NA is all zeros.

    `levels` (columns,) is 0 for a number. `quantiles` (columns, QUANTILES) is NaN where no value was ever seen.
    """

    levels: np.ndarray
    quantiles: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, categorical: np.ndarray) -> "Vectoriser":
        """Learn from `values` (rows, columns), in which NaN is missing and a category is its code."""
        quantiles = np.full((values.shape[1], QUANTILES), np.nan)
        for index, column in enumerate(values.T):
            if (seen := column[~np.isnan(column)]).size:
                quantiles[index] = np.quantile(seen, np.linspace(0, 1, QUANTILES), method="nearest")
        levels = np.minimum(np.nan_to_num(quantiles[:, -1]) + 1, MOST_LEVELS)
        return cls(np.where(categorical, levels, 0).astype(np.int64), quantiles)

    @cached_property
    def owner(self) -> np.ndarray:
        """The column behind each place of a vector, shape (width,)."""
        return np.repeat(np.arange(len(self.levels)), np.maximum(self.levels, 1))

    def encode(self, values: np.ndarray) -> np.ndarray:
        """(rows, columns) to (rows, width)."""
        parts = []
        for column, levels, quantiles in zip(values.T, self.levels, self.quantiles, strict=True):
            if levels:
                parts.append(column[:, None] == np.arange(levels))
            else:
                twice_rank = quantiles.searchsorted(column, "left") + quantiles.searchsorted(column, "right")
                parts.append(np.where(np.isnan(column), 0, twice_rank / QUANTILES - 1)[:, None])
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def decode(self, vectors: np.ndarray) -> np.ndarray:
        """(rows, width) to (rows, columns). Every number is one that was seen, so integers stay integers."""
        values = np.empty((len(vectors), len(self.levels)))
        for index, (levels, quantiles) in enumerate(zip(self.levels, self.quantiles, strict=True)):
            part = vectors[:, self.owner == index]
            if levels:
                values[:, index] = part.argmax(axis=1)
            else:
                values[:, index] = quantiles[((part[:, 0] + 1) / 2 * QUANTILES).astype(int).clip(0, QUANTILES - 1)]
        return np.where(np.isnan(self.quantiles[:, 0]), np.nan, values)
