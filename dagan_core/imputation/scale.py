"""A number's or a date's place on a standard scale, and the values that a fill may take."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dagan_core.imputation.request import MOST_CODES

KNOTS = 65  # quantiles kept of each column


@dataclass(frozen=True)
class Scale:
    """Standardises after clipping at `fences`, so that one wild value does not flatten the rest.

    A fill lies within `bounds`, is a whole number (or day) if the column's values are, and is one of its `codes` if
    it has any.
    """

    centre: float
    spread: float
    fences: list[float]
    knots: list[float]  # evenly spaced quantiles, standardised
    bounds: list[float | None]
    whole: bool
    codes: list[float]

    @classmethod
    def fit(cls, cells: np.ndarray) -> Self:
        """From a column's observed values."""
        low, high = np.quantile(cells, [0.005, 0.995])
        reach = high - low or np.ptp(cells)
        fences = [float(low - 2 * reach), float(high + 2 * reach)]
        clipped = cells.clip(fences[0], fences[1])
        # Dividing first keeps the squares of huge or minute numbers within what a float holds.
        centre, spread = (float(clipped.mean()), float((clipped / reach).std() * reach)) if reach else (float(low), 0.0)
        knots = (np.quantile(clipped, np.linspace(0, 1, KNOTS)) - centre) / (spread or 1)
        values, counts = np.unique(cells, return_counts=True)
        whole = bool((values % 1 == 0).all())
        # Where values pile up at an end, as percentages do at 100, that end is a limit. Otherwise only the sign is.
        piled = counts >= max(4, 0.002 * len(cells))
        floor = values[0] if piled[0] else 0.0 if values[0] >= 0 else None
        ceiling = values[-1] if piled[-1] else 0.0 if values[-1] <= 0 else None
        coded = whole and len(values) <= MOST_CODES and np.median(counts) >= 4
        return cls(centre, spread, fences, knots.tolist(), [floor, ceiling], whole, values.tolist() if coded else [])

    def standardise(self, cells: np.ndarray) -> np.ndarray:
        return (cells.clip(self.fences[0], self.fences[1]) - self.centre) / (self.spread or 1)

    def restore(self, standard: np.ndarray) -> np.ndarray:
        """The nearest values that the column may take."""
        floor, ceiling = self.bounds
        cells = (standard * self.spread + self.centre).clip(-np.inf if floor is None else floor, ceiling)
        if self.codes:
            codes = np.array(self.codes)
            return codes[np.searchsorted((codes[1:] + codes[:-1]) / 2, cells)]
        return cells.round() + 0.0 if self.whole else cells
