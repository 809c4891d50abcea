"""Intervals by resampling real rows. All copies of one row move together, so copies add no false confidence."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dagan_core.evaluation import metrics
from dagan_core.evaluation.results import Estimate, Gain, Scores

_DRAWS = 1000
_LARGEST_LOSS = -np.log(metrics.SMALLEST_PROBABILITY)
_UNKNOWN = Estimate(value=0.5, low=0, high=1)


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

    def totals(self, terms: np.ndarray | sparse.csr_array) -> np.ndarray:
        """Sums of `terms`, shape (..., rows): first as they are, then in each draw. Shape (..., 1 + draws)."""
        by_unit = terms @ self.member.T
        plain = np.expand_dims(by_unit.sum(axis=-1), -1)
        return np.concatenate([plain, by_unit.astype(np.float32) @ self.weights], axis=-1)

    def means(self, terms: np.ndarray | sparse.csr_array) -> np.ndarray:
        return self.totals(terms) / np.maximum(self.totals(np.ones(self.member.shape[1])), 1e-9)


def score(labels: np.ndarray, proba: np.ndarray, predicted: np.ndarray, rows: Resampled) -> Scores:
    """One model's metrics with 95% intervals. `predicted` holds the class it chose for each row."""
    classes = proba.shape[1]
    if not len(labels):
        log_loss = Estimate(value=np.log(classes), low=0, high=_LARGEST_LOSS)
        return Scores(log_loss=log_loss, auc=_UNKNOWN, f1=_UNKNOWN, calibration_error=_UNKNOWN)
    # Ranking afresh in every draw would cost a thousand sorts a class; to first order the AUC is linear in the weights.
    auc, influence = metrics.auc_influence(labels, proba)
    f1 = metrics.f1_of(rows.totals(metrics.f1_terms(labels, predicted, classes)), metrics.rarer_class(labels, classes))
    return Scores(
        log_loss=_estimate(rows.means(metrics.row_losses(labels, proba)), _LARGEST_LOSS),
        auc=_estimate(auc + rows.totals(influence), 1) if len(np.unique(labels)) > 1 else _UNKNOWN,
        f1=_estimate(f1, 1),
        calibration_error=_estimate(np.abs(rows.means(metrics.calibration_terms(labels, proba))).sum(axis=0), 1),
    )


def gain(candidate: np.ndarray, rival: np.ndarray, allowance: float = 0.0) -> Gain:
    """The gain between two models' mean losses, each of shape (1 + draws,). `allowance` is in units of loss."""
    scale = np.maximum(rival, 1e-9)
    gains = (rival - candidate) / scale
    low, high = np.quantile(gains[1:], [0.1, 0.9])
    return Gain(value=gains[0], low=min(low, gains[0]), high=max(high, gains[0]), allowance=allowance / scale[0])


def _estimate(values: np.ndarray, largest: float) -> Estimate:
    """From a figure followed by its draws. They are centred on it, since noise alone raises a calibration error."""
    value, draws = values[0], values[1:]
    spread = np.quantile(draws, [0.025, 0.975]) - np.median(draws)
    value, low, high = np.clip(value + np.append(0, spread), 0, largest)
    return Estimate(value=value, low=low, high=high)
