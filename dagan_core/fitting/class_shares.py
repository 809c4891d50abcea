"""Moving probabilities to given shares of the classes."""

import numpy as np

from dagan_core.evaluation.metrics import SMALLEST_PROBABILITY

MOST_STEPS, TOLERANCE = 500, 1e-4


def with_shares(proba: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(rows, classes) `proba`, each class scaled so that its mean is its share."""
    scaled = np.maximum(proba, SMALLEST_PROBABILITY) * share_factors(proba, shares)
    return scaled / scaled.sum(1, keepdims=True)


def share_factors(proba: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(classes,) the factors behind `with_shares`, by iterative proportional fitting."""
    proba, shares = (np.maximum(each, SMALLEST_PROBABILITY) for each in (proba, shares))
    factors = np.ones(len(shares))
    for _ in range(MOST_STEPS):
        step = shares / (factors * (proba.T @ (1 / (proba @ factors))) / len(proba))
        factors *= step
        if np.abs(step - 1).max() < TOLERANCE:
            break
    return factors
