"""A number's or a date's place on a standard scale, and the values that a fill may take."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dagan_core.imputation.people import People
from dagan_core.imputation.request import MOST_CODES
from dagan_core.scoring.privacy import round_digits, round_range

KNOTS = 65  # quantiles kept of each column
CENTRE_STEPS = 16  # to a standard deviation


@dataclass(frozen=True)
class Scale:
    """Standardises after clipping at `fences`, so that one wild value does not flatten the rest.

    A fill lies within `bounds`, is a whole number (or day) if the column's values are, and is one of its `codes` if
    it has any. Every figure is rounded, or is a value that many people have.
    """

    centre: float
    spread: float
    fences: list[float]
    knots: list[float]  # evenly spaced quantiles, standardised
    bounds: list[float | None]
    whole: bool
    codes: list[float]

    @classmethod
    def fit(cls, numbers: np.ndarray, people: People) -> Self:
        """From (rows,) `numbers` with NaN for gaps, of which some are observed."""
        cells = numbers[~np.isnan(numbers)]
        values, counts = np.unique(people.once(numbers), return_counts=True)
        whole = bool((values % 1 == 0).all())
        if len(values) == 1 or counts.sum() < people.fewest:
            usual = float(np.median(cells))
            usual = usual if counts.sum() >= people.fewest else round_range(usual, usual)[0]
            return cls(usual, 0.0, [usual, usual], [0.0] * KNOTS, [None, None], whole, [])
        low, high = np.quantile(cells, [0.005, 0.995])
        reach = high - low or np.ptp(cells)
        fences = list(round_range(float(low - 2 * reach), float(high + 2 * reach)))
        clipped = cells.clip(fences[0], fences[1])
        # Dividing first keeps the squares of huge or minute numbers within what a float holds.
        spread = round_digits(float((clipped / reach).std() * reach), 2, up=True) or 1.0
        centre = round(clipped.mean() / spread * CENTRE_STEPS) / CENTRE_STEPS * spread
        knots = people.quantiles((numbers.clip(fences[0], fences[1]) - centre) / spread, KNOTS)
        # Where values pile up at an end, as percentages do at 100, that end is a limit. Otherwise only the sign is.
        piled = counts >= max(4, people.fewest, 0.002 * counts.sum())
        floor = values[0] if piled[0] else 0.0 if values[0] >= 0 else None
        ceiling = values[-1] if piled[-1] else 0.0 if values[-1] <= 0 else None
        coded = whole and len(values) <= MOST_CODES and np.median(counts) >= max(4, people.fewest)
        codes = values[counts >= people.fewest].tolist() if coded else []
        return cls(centre, spread, fences, knots.tolist(), [floor, ceiling], whole, codes)

    def standardise(self, cells: np.ndarray) -> np.ndarray:
        return (cells.clip(self.fences[0], self.fences[1]) - self.centre) / (self.spread or 1)

    def rank(self, standard: np.ndarray) -> np.ndarray:
        """About the share of the column that lies below each standardised number."""
        return np.interp(standard, *self._ranked_knots)

    @cached_property
    def _ranked_knots(self) -> tuple[np.ndarray, np.ndarray]:
        knots, first, counts = np.unique(self.knots, return_index=True, return_counts=True)
        return knots, (first + counts / 2) / len(self.knots)

    def restore(self, standard: np.ndarray, permitted: np.ndarray | None = None) -> np.ndarray:
        """The nearest values that the column may take, among the (rows, codes) that are `permitted`."""
        floor, ceiling = self.bounds
        cells = (standard * self.spread + self.centre).clip(-np.inf if floor is None else floor, ceiling)
        if self.codes:
            codes = np.array(self.codes)
            distances = np.abs(cells[:, None] - codes)
            return codes[(distances if permitted is None else np.where(permitted, distances, np.inf)).argmin(1)]
        return cells.round() + 0.0 if self.whole else cells
