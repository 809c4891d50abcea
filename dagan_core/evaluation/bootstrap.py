"""Intervals by resampling people. Their rows and those rows' copies move together, so they add no false confidence."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dagan_core.evaluation import metrics
from dagan_core.evaluation.results import Estimate, Gain

_DRAWS = 1000


class Bootstrap:
    """Rubin's Bayesian bootstrap over at most `most` of the `units`.

    Each draw gives every unit a positive weight, so no draw loses a rare class. Sets of rows that are made from the
    same units share one instance, which pairs their draws.
    """

    def __init__(self, units: np.ndarray, most: int, rng: np.random.Generator) -> None:
        self.units = np.sort(rng.permutation(np.unique(units))[:most])
        self.weights = rng.standard_exponential((len(self.units), _DRAWS), dtype=np.float32)

    def over(self, units: np.ndarray) -> "Resampled":
        """The draws for rows that belong to these units, shape (rows,), all of which must be among `self.units`."""
        member = metrics.by_group(np.searchsorted(self.units, units), np.ones(len(units)), len(self.units))
        return Resampled(member, self.weights)


@dataclass(frozen=True)
class Resampled:
    """Draws for one set of rows. `member` is (units, rows) and `weights` is (units, draws)."""

    member: sparse.csr_array
    weights: np.ndarray

    @property
    def units(self) -> int:
        """How many of the units have a row here."""
        return int(np.count_nonzero(np.diff(self.member.indptr)))

    def totals(self, terms: np.ndarray | sparse.csr_array) -> np.ndarray:
        """Sums of `terms`, shape (..., rows): first as they are, then in each draw. Shape (..., 1 + draws)."""
        by_unit = terms @ self.member.T
        plain = np.expand_dims(by_unit.sum(axis=-1), -1)
        return np.concatenate([plain, by_unit.astype(np.float32) @ self.weights], axis=-1)

    def means(self, terms: np.ndarray | sparse.csr_array) -> np.ndarray:
        return self.totals(terms) / np.maximum(self.totals(np.ones(self.member.shape[1])), 1e-9)


def gain(candidate: np.ndarray, rival: np.ndarray, allowance: float = 0.0, unconfirmed: float = 0.0) -> Gain:
    """The gain between two models' mean losses, each of shape (1 + draws,). The rest is in units of loss."""
    scale = np.maximum(rival, 1e-9)
    gains = (rival - candidate) / scale
    low, high = np.quantile(gains[1:], [0.1, 0.9])
    return Gain(
        value=gains[0],
        low=min(low, gains[0]),
        high=max(high, gains[0]),
        allowance=allowance / scale[0],
        unconfirmed=unconfirmed / scale[0],
    )


def estimate(values: np.ndarray, largest: float) -> Estimate:
    """From a figure followed by its draws. They are centred on it, since noise alone raises a calibration error."""
    value, draws = values[0], values[1:]
    spread = np.quantile(draws, [0.025, 0.975]) - np.median(draws)
    value, low, high = np.clip(value + np.append(0, spread), 0, largest)
    return Estimate(value=value, low=low, high=high)
