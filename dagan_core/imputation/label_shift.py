"""Detecting and measuring a change in how common each class is, after Lipton, Wang and Smola (2018)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from scipy.special import chdtrc

from dagan_core.imputation.tallies import ClassTally

SIGNIFICANCE = 0.01
FEWEST_EXPECTED = 5  # rarer classes are tested together, as the chi-squared test needs


@dataclass(frozen=True)
class LabelShift:
    """`classes` gives each class its `training_share`, its `estimated_share` now, and their ratio, `weight`."""

    p_value: float
    classes: pd.DataFrame

    @property
    def detected(self) -> bool:
        return self.p_value < SIGNIFICANCE


def shift_p_value(holdout: np.ndarray, new: np.ndarray) -> float:
    """Do two sets of rows get the same predictions? From how often each class is the likeliest in each, (classes,)."""
    counts = np.array([holdout, new], float)
    if not counts.sum(1).all():
        return 1.0
    common = counts.sum(0) * counts.sum(1).min() / counts.sum() >= FEWEST_EXPECTED
    counts = np.column_stack([counts[:, common], counts[:, ~common].sum(1)])
    expected = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    tested = expected.min(0) >= 1
    if tested.sum() < 2:
        return 1.0
    return float(chdtrc(tested.sum() - 1, ((counts - expected)[:, tested] ** 2 / expected[:, tested]).sum()))


def shift_weights(holdout: ClassTally, mean: np.ndarray, rows: int) -> np.ndarray:
    """(classes,) each class's share among new rows, over its share in training.

    `mean` is (classes,) the mean probability on `rows` new rows.
    The confusion matrix is solved for weights that are not negative, and stay near 1 where the rows cannot tell.
    """
    classes = len(mean)
    noise = np.sqrt((holdout.variance + mean * (1 - mean) + 1e-6) / 2 * (1 / rows + 1 / holdout.cells))
    system = np.vstack([holdout.confusion.T / noise[:, None], np.eye(classes) / 2])
    weights = nnls(system, np.append(mean / noise, np.ones(classes) / 2))[0].clip(1e-3)
    return weights / np.average(weights, weights=holdout.true_counts)


def reweigh(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(rows, classes) once the classes are `weights` times as common."""
    weighted = probabilities * weights
    return weighted / weighted.sum(1, keepdims=True)
