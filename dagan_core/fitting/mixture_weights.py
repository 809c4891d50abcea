"""Weighing models whose probabilities are to be averaged."""

import numpy as np


def fit_mixture_weights(likelihoods: np.ndarray, weights: np.ndarray, prior: np.ndarray, steps: int = 50) -> np.ndarray:
    """(models,) by EM, from the (models, rows) probabilities given to the truth. `prior` is imagined rows for each."""
    shares = prior / prior.sum()
    for _ in range(steps):
        counts = shares * (likelihoods @ (weights / (shares @ likelihoods))) + prior
        shares = counts / counts.sum()
    return shares
