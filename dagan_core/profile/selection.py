"""Between two tables: whether a column's observed values differ, and whether its gaps account for that.

One table cannot show that gaps depend on the value that is missing. Two tables drawn from one population can:
their observed values then differ, but only by values taken away.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from dagan_core.profile.dependence import WEAKEST_DRIVER, find_drivers
from dagan_core.profile.results import ValueShift
from dagan_core.profile.sampling import correlations
from dagan_core.profile.significance import ALPHA

MOST_BINS = 16
_FEWEST_VALUES = 10
_MATERIAL_DISTANCE = 0.05
_DECISIVE_DRIVER = 0.9
_SLACK = 0.01


@dataclass(eq=False)
class BinnedTable:
    """A sample of one table: `bins` has shape (rows, columns), -1 where missing, in bins that both tables share."""

    bins: np.ndarray

    @cached_property
    def drivers(self) -> list[dict[int, float]]:
        return find_drivers(self.bins)

    @cached_property
    def closest_correlation(self) -> np.ndarray:
        """Each column's strongest correlation with any other, shape (columns,)."""
        return np.abs(correlations(np.where(self.bins < 0, np.nan, self.bins))).max(axis=1)

    def shares(self, column: int) -> np.ndarray:
        """The share of all rows observed in each bin, shape (bins,). It sums to 1 less the missing rate."""
        return np.bincount(self.bins[:, column] + 1, minlength=MOST_BINS + 1)[1:] / len(self.bins)

    def counts(self, column: int, within: int | None) -> np.ndarray:
        """Observed cells by bin, for each bin of the column `within` or in one stratum; shape (strata, bins)."""
        bins = self.bins[:, column]
        strata = np.zeros_like(bins) if within is None else self.bins[:, within]
        cells = (strata * MOST_BINS + bins)[(bins >= 0) & (strata >= 0)]
        return np.bincount(cells, minlength=MOST_BINS**2).reshape(MOST_BINS, MOST_BINS)


def explain_values(source: BinnedTable, target: BinnedTable, column: int) -> tuple[ValueShift, list[BinnedTable]]:
    """Compare one column's observed values. Also returns the tables whose gaps seem to depend on its own value."""
    if min((table.bins[:, column] >= 0).sum() for table in (source, target)) < _FEWEST_VALUES:
        return ValueShift(distance=0, p_value=1, cause="not compared"), []
    distance, p_value = _compare(source, target, column, within=None)
    shift = ValueShift(distance=distance, p_value=min(p_value * source.bins.shape[1], 1), cause="unchanged")
    if not _differ(distance, shift.p_value):
        return shift, []

    if not _gaps_could_hide(source, target, column):
        return shift.model_copy(update={"cause": "shifted"}), []
    drivers = source.drivers[column] | target.drivers[column]
    # A driver with gaps of its own makes poor strata, so one that nearly determines the gaps is accepted untested.
    if any(
        strength >= _DECISIVE_DRIVER or not _differ(*_compare(source, target, column, within=driver))
        for driver, strength in drivers.items()
    ):
        return shift.model_copy(update={"cause": "other columns"}), []

    pairs = [(source, target), (target, source)]
    alone = [(table, other) for table, other in pairs if _could_be_thinned_from(table, other, column)]
    suspects = [
        table
        for table, other in alone or pairs
        if (table.bins[:, column] < 0).any() and not _trace_is_absent(table, other, column)
    ]
    return shift.model_copy(update={"cause": "own value" if suspects else "shifted"}), suspects


def _differ(distance: float, p_value: float) -> bool:
    return distance >= _MATERIAL_DISTANCE and p_value < ALPHA


def _compare(source: BinnedTable, target: BinnedTable, column: int, within: int | None) -> tuple[float, float]:
    """Total variation distance and chi-squared p-value, comparing only rows that are alike in the column `within`."""
    counts = np.stack([source.counts(column, within), target.counts(column, within)])
    sizes = counts.sum(axis=2)
    weights = sizes.prod(axis=0) / np.maximum(sizes.sum(axis=0), 1)
    if weights.sum() == 0:
        return 0.0, 1.0
    weighted = weights / weights.sum()
    first, second = weighted @ (counts / np.maximum(sizes, 1)[:, :, None])
    pooled = weighted @ (counts.sum(axis=0) / np.maximum(sizes.sum(axis=0), 1)[:, None])
    used = pooled > 0
    statistic = weights.sum() * ((first - second)[used] ** 2 / pooled[used]).sum()
    return float(np.abs(first - second).sum() / 2), float(chdtrc(max(used.sum() - 1, 1), statistic))


def _excess(shares: np.ndarray, rows: float, ceiling: np.ndarray, ceiling_rows: float) -> float:
    """How far `shares` stand above `ceiling` beyond sampling noise, summed over bins."""
    noise = 2 * np.sqrt(shares / rows + ceiling / ceiling_rows)
    return float(np.maximum(shares - ceiling - noise, 0).sum())


def _gaps_could_hide(source: BinnedTable, target: BinnedTable, column: int) -> bool:
    """Whether one population could lie behind both: what either has beyond the other must fit in the other's gaps."""
    return all(
        _excess(table.shares(column), len(table.bins), other.shares(column), len(other.bins))
        <= 1 - other.shares(column).sum() + _SLACK
        for table, other in ((source, target), (target, source))
    )


def _could_be_thinned_from(table: BinnedTable, other: BinnedTable, column: int) -> bool:
    """Whether taking values away from the distribution that `other` observes could leave what `table` observes."""
    shares = other.shares(column)
    observed = shares.sum()
    return _excess(table.shares(column), len(table.bins), shares / observed, len(other.bins) * observed) <= _SLACK


def _trace_is_absent(table: BinnedTable, other: BinnedTable, column: int) -> bool:
    """Gaps that pick values also follow any column correlated with them. Whether that is expected here, but absent."""
    if table.drivers[column]:
        return False
    own, reference = (cells[cells >= 0] for cells in (table.bins[:, column], other.bins[:, column]))
    displacement = abs(own.mean() - reference.mean()) / max(reference.std(), own.std())
    odds_observed = len(own) / (len(table.bins) - len(own))
    due = other.closest_correlation[column] * displacement * np.sqrt(odds_observed)
    return bool(due >= max(2 * WEAKEST_DRIVER, 10 / np.sqrt(len(table.bins))))
