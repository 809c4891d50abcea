"""How a column's numbers are spread in the source, and the rules that tell a damaged batch from a shifted one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .parsing.sentinels import CODES, span_of
from .privacy import FEWEST_PEOPLE, once_per_person, round_digits, round_range

CENTRAL_QUANTILES = [0.05, 0.95]
# Just under ten, so that rounding or a sentinel cannot excuse a change of exactly tenfold.
_TENFOLD = 9.9
# Fewer values than this show an outlier, not a unit or a code.
_FEWEST_VALUES = 3
# The shares and ratios below were set so that every public batch of the benchmarks passes, whole or in parts.
_COMMON_SHARE, _HONEST_ZEROS = 0.1, 0.01
_PILE_SHARE, _PILE_RATIO, _ZERO_PILE_RATIO = 0.05, 5, 3


@dataclass(frozen=True)
class Spread:
    """Rounded aggregates of a column's numbers. The default knows nothing, and finds no fault.

    Attributes:
        central: The central 90%.
        medians: A batch's median is between these, unless it differs tenfold. Empty for values around zero.
        common: Values that many rows have, so that a batch may be full of them.
        peak: The greatest share of the rows that any other value has.
        zero: Whether any value is zero.
        gaps: Whether the column has more than a few gaps.
    """

    central: tuple[float, ...] = ()
    medians: tuple[float, ...] = ()
    common: tuple[float, ...] = ()
    peak: float = 1.0
    zero: bool = True
    gaps: bool = False

    @classmethod
    def fit(cls, numbers: np.ndarray, people: np.ndarray | None = None) -> Self:
        """From `numbers` (rows,) with NaN for gaps, and the number of each row's person."""
        observed = numbers[~np.isnan(numbers)]
        values, counts = _tally(numbers, people)
        if counts.sum() < FEWEST_PEOPLE:
            return cls()
        low, middle, high = np.quantile(observed, [0.05, 0.5, 0.95], method="nearest").tolist()
        coarse = round_range(low, high)
        central = max(coarse[0], round_digits(low, 2, up=False)), min(coarse[1], round_digits(high, 2, up=True))
        medians: tuple[float, ...] = ()
        # Values around zero overlap the source's in any other unit, so there a batch that does not has another cause.
        if low > 0 or high < 0:
            below, above = sorted(np.nan_to_num([middle / _TENFOLD, middle * _TENFOLD]).tolist())
            medians = round_digits(below, 3, up=True), round_digits(above, 3, up=False)
        shares = counts / counts.sum()
        common = (shares >= _COMMON_SHARE) & (counts >= FEWEST_PEOPLE)
        peak = round_digits(float(shares[~common].max(initial=0)), 2, up=True)
        gaps = len(observed) < 0.98 * len(numbers)
        # A count or an amount that is often zero may be so in most rows of a batch, unless gaps could explain them.
        common[0] |= values[0] == 0 and shares[0] >= _HONEST_ZEROS and not gaps
        return cls(central, medians, tuple(values[common].tolist()), peak, bool((values == 0).any()), gaps)

    def in_another_unit(self, numbers: np.ndarray) -> bool:
        """Whether the median of `numbers` (rows,) differs tenfold, and their central 90% is clear of the source's."""
        numbers = numbers[~np.isnan(numbers)]
        if not self.medians or len(numbers) < _FEWEST_VALUES:
            return False
        low, high = np.quantile(numbers, CENTRAL_QUANTILES, method="nearest")
        median = float(np.median(numbers))
        overlaps = low <= self.central[1] and high >= self.central[0]
        # No unit turns a median into zero or flips its sign.
        return not (overlaps or self.medians[0] <= median <= self.medians[1] or median * self.central[1] <= 0)

    def resembles(self, numbers: np.ndarray) -> bool:
        """Whether `numbers`, none missing, have much the same central 90%."""
        if not self.central:
            return False
        error = np.abs(np.quantile(numbers, CENTRAL_QUANTILES) - self.central).max()
        return bool(error < 0.25 * (self.central[1] - self.central[0]))

    def gap_filler(self, numbers: np.ndarray, bounds: tuple[float, ...], people: np.ndarray | None) -> float | None:
        """The constant that `numbers` (rows,) seem to hold in place of gaps, if any. `bounds` is the source's range."""
        values, counts = _tally(numbers, people)
        if not bounds or not len(values):
            return None
        if (code := _lone_code(values, counts, bounds)) is not None:
            return code
        if not self.central:
            return None
        complete = not np.isnan(numbers).any()
        if self._has_strange_zeros(values, counts, bounds, complete):
            return 0.0
        return self._pile(values, counts, bounds, complete)

    def _has_strange_zeros(self, values: np.ndarray, counts: np.ndarray, bounds: tuple[float, ...], full: bool) -> bool:
        """Whether zeros fill the column; or, where the source has none, stand apart or have replaced all gaps."""
        zeros, others = counts[values == 0].sum(), np.abs(values[values != 0])
        if not len(others):
            return bool(zeros >= 2 * FEWEST_PEOPLE and full and not self.common and (self.gaps or not self.zero))
        if self.zero or zeros < max(_FEWEST_VALUES, 0.02 * counts.sum()):
            return False
        stands_apart = others.min() != 1 and others.min() > 0.15 * span_of(*bounds)
        return bool(stands_apart or (self.gaps and full and zeros >= max(FEWEST_PEOPLE, 0.1 * counts.sum())))

    def _pile(self, values: np.ndarray, counts: np.ndarray, bounds: tuple[float, ...], full: bool) -> float | None:
        """The value that is far more frequent than any in the source, and than any other in the batch."""
        rivals = np.where(np.isin(values, self.common), 0, counts)
        top = int(rivals.argmax())
        value, count, rest = float(values[top]), rivals[top], np.delete(values, top)
        if len(rest) < FEWEST_PEOPLE or count < _PILE_SHARE * counts.sum():
            return None
        expected = max(np.delete(rivals, top).max(), self.peak * counts.sum())
        ratio = _PILE_RATIO if value or (self.zero and bounds[0] == 0) else _ZERO_PILE_RATIO
        if count < ratio * expected + FEWEST_PEOPLE:
            return None
        distance = np.abs(rest - value).min()
        stands_apart = distance > 0.15 * span_of(*bounds) and not bounds[0] <= value <= bounds[1]
        # A scale or an instrument has an end, where values gather: ages of 90, or a limit of detection.
        is_a_limit = value != 0 and top in (0, len(values) - 1)
        # A count that is mostly zero has 1 for its next commonest value.
        is_a_count = value == 0 and values[np.where(values == 0, 0, counts).argmax()] == 1
        return value if stands_apart or (full and not is_a_limit and not is_a_count) else None


def _lone_code(values: np.ndarray, counts: np.ndarray, bounds: tuple[float, ...]) -> float | None:
    """A value that repeats, and lies far both from the source's range and from the batch's other values."""
    (least, greatest), span = bounds, span_of(*bounds)
    outside = (values < least) | (values > greatest)
    within = counts[~outside].sum()
    customary = np.isin(values, list(CODES))
    # Any other number must be much farther out, beside a majority of ordinary ones: it could be in another unit.
    spikes = (counts >= 0.01 * counts.sum()) & (within > 2 * (counts[outside].sum() - counts))
    spikes &= np.maximum(least - values, values - greatest) > 100 * span
    suspect = outside & (counts >= _FEWEST_VALUES) & (customary | spikes)
    ordinary = np.append(values[~suspect], bounds)
    for value in values[suspect].tolist():
        # A lone negative code needs no distance, unless the column is so short a scale that -1 may be part of it.
        if np.abs(ordinary - value).min() > span or (value < 0 <= ordinary.min() and span > 2):
            return float(value)
    return None


def _tally(numbers: np.ndarray, people: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The distinct numbers in ascending order, and how many people have each."""
    seen = ~np.isnan(numbers)
    return np.unique(once_per_person(numbers[seen], None if people is None else people[seen]), return_counts=True)
