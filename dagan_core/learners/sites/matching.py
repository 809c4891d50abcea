"""Moving a model's mean probabilities to given shares."""

import numpy as np

from dagan_core.scoring.network import softmax

MOST_STEPS, TOLERANCE = 500, 1e-5


def matching_bias(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(classes,) the bias that gives (rows, classes) `logits` the mean probabilities `shares`."""
    proba, factors = softmax(logits), np.ones(len(shares))
    for _ in range(MOST_STEPS):
        step = shares / (factors * (proba.T @ (1 / (proba @ factors))) / len(proba))
        factors *= step
        if np.abs(step - 1).max() < TOLERANCE:
            break
    return np.log(factors)
