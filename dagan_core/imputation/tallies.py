"""What is kept of a column's held-out cells: counts by band, from which no cell or row can be read."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from dagan_core.imputation.scale import Scale
from dagan_core.scoring.privacy import round_digits

# The widths of the bands, in log odds: of the likeliest class, and of the next among the others.
FIRST_BAND, SECOND_BAND, SUREST = 0.125, 1.0, 12
BANDS_A_DOUBLING, SMALLEST_MISS = 16, 2.0**-8
SMALLEST_DEVIATION = 1e-6


class ClassTally(NamedTuple):
    """A category's cells. Each entry stands for `counts` cells that are alike."""

    estimates: np.ndarray  # (entries, classes) probabilities
    truth: np.ndarray  # (entries,)
    usual: np.ndarray  # (entries,) the mode
    counts: np.ndarray  # (entries,)
    confusion: np.ndarray  # (classes, classes) by true class, the sum of the probabilities over the number of cells
    variance: np.ndarray  # (classes,) of the probabilities
    gap_rates: np.ndarray  # (columns,) how often each input was missing beside the cells

    @classmethod
    def of_cells(cls, estimates: np.ndarray, truth: np.ndarray, usual: np.ndarray, gap_rates: np.ndarray) -> Self:
        """With an entry for each cell."""
        confusion = np.zeros((estimates.shape[1], estimates.shape[1]))
        np.add.at(confusion, truth, estimates / max(len(truth), 1))
        variance = estimates.var(0) if len(truth) else confusion[0]
        return cls(estimates, truth, usual, np.ones(len(truth), int), confusion, variance, gap_rates)

    def in_bands(self) -> Self:
        """Cells are alike if their two likeliest classes are, and in the same bands of probability."""
        classes, cells = self.estimates.shape[1], np.arange(len(self.truth))
        first, second = np.argsort(-self.estimates, 1, kind="stable")[:, [0, min(1, classes - 1)]].T
        top, next_best = self.estimates[cells, first], self.estimates[cells, second]
        # Rounding the confidence down keeps a threshold from letting in cells that were not counted above it.
        bands = np.floor(_log_odds(top) / FIRST_BAND), _log_odds(next_best / (1 - top).clip(1e-12)) / SECOND_BAND
        described = np.column_stack([first, second, *np.round(bands), self.truth, self.usual]).astype(int)
        entries, counts = np.unique(described, axis=0, return_counts=True)
        first, second, top_band, next_band, truth, usual = entries.T
        top = expit(top_band * FIRST_BAND).clip(1 / classes + 1e-6, 1)
        next_best = (expit(next_band * SECOND_BAND) * (1 - top)).clip((1 - top) / max(classes - 1, 1), top - 1e-7)
        estimates = np.outer((1 - top - next_best).clip(0) / max(classes - 2, 1), np.ones(classes))
        estimates[np.arange(len(entries)), second] = next_best
        estimates[np.arange(len(entries)), first] = top
        return self._replace(estimates=estimates, truth=truth, usual=usual, counts=counts)

    @property
    def cells(self) -> int:
        return int(self.counts.sum())

    @property
    def true_counts(self) -> np.ndarray:
        """(classes,) how many cells are of each class."""
        return np.bincount(self.truth, self.counts, self.estimates.shape[1])

    @property
    def likeliest_counts(self) -> np.ndarray:
        """(classes,) in how many cells each class was the likeliest."""
        return np.bincount(self.estimates.argmax(1), self.counts, self.estimates.shape[1])


class MissTally(NamedTuple):
    """A number's or a date's cells."""

    misses: np.ndarray  # (entries,) the truth less the estimate, in the estimate's standard deviations
    counts: np.ndarray  # (entries,)
    errors: np.ndarray  # (2,) the RMSE of the fills and of the mean, in the column's unit
    surely_better: np.ndarray  # () whether the fills are nearer than the mean, beyond chance

    @classmethod
    def of_cells(cls, estimates: np.ndarray, truth: np.ndarray, usual: np.ndarray, scale: Scale) -> Self:
        """With an entry for each cell. `truth` and the mean, `usual`, are in the column's own unit."""
        unit = scale.spread or 1
        misses = ((truth - scale.centre) / unit - estimates[:, 0]) / estimates[:, 1].clip(SMALLEST_DEVIATION)
        own, usual = np.abs([scale.restore(estimates[:, 0]) - truth, usual - truth]) / unit
        errors = unit * np.sqrt(np.sum([own**2, usual**2], 1) / max(len(truth), 1))
        return cls(misses, np.ones(len(truth), int), errors, np.array(is_sure(usual - own)))

    def in_bands(self) -> Self:
        """A miss counts as the far end of its band, so that an interval is never too narrow."""
        sizes = np.log2(np.abs(self.misses).clip(SMALLEST_MISS, 1 / SMALLEST_DEVIATION))
        ends = np.sign(self.misses) * 2 ** (np.ceil(sizes * BANDS_A_DOUBLING) / BANDS_A_DOUBLING)
        misses, counts = np.unique(ends, return_counts=True)
        errors = np.array([round_digits(error, 3, up=True) for error in self.errors.tolist()])
        return self._replace(misses=misses, counts=counts, errors=errors)

    @property
    def cells(self) -> int:
        return int(self.counts.sum())


def is_sure(savings: np.ndarray) -> bool:
    """Whether the mean of (cells,) `savings` is two standard errors above 0."""
    return bool(len(savings) and savings.mean() > 2 * savings.std() / np.sqrt(len(savings)))


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(probabilities.astype(float).clip(0, 1)).clip(-SUREST, SUREST)
