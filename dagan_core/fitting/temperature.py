"""Temperature scaling (Guo et al., 2017). `logits` are (rows, classes), and `labels` (rows,) class numbers."""

import numpy as np
from scipy.optimize import minimize_scalar

MOST_CELLS = 500_000  # a time limit


def logit_losses(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(rows,) log-losses."""
    logits = np.asfortranarray(logits)  # numpy is slow to reduce along a short, contiguous axis
    logits = logits - logits.max(1, keepdims=True)
    return np.log(np.exp(logits).sum(1)) - logits[np.arange(len(labels)), labels]


def fit_temperature(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray, prior: float = 1.0) -> float:
    """The inverse temperature: the factor on `logits` with the least weighted loss.

    `prior` nats pull it towards 1, which keeps a few rows that happen to be all right from claiming certainty.
    """
    every = logits.size // MOST_CELLS + 1
    logits, labels, weights = logits[::every], labels[::every], weights[::every] * every

    def loss(log_factor: float) -> float:
        return float(weights @ logit_losses(np.exp(log_factor) * logits, labels) + prior * log_factor**2)

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 3), method="bounded", options={"xatol": 0.01}).x))
