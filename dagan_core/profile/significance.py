"""Tests on counts, for many columns at once."""

import numpy as np
from scipy.special import chdtrc, xlogy

Count = np.ndarray | float

ALPHA = 0.01
"""The error rate of a whole family of tests, such as those of all columns."""


def log_likelihood(hits: Count, trials: Count) -> np.ndarray:
    """The binomial log-likelihood at the observed rate, elementwise; 0 without trials."""
    return xlogy(hits, hits) + xlogy(trials - hits, trials - hits) - xlogy(trials, trials)


def rates_differ(first: np.ndarray, first_rows: Count, second: np.ndarray, second_rows: Count) -> np.ndarray:
    """P-values of likelihood-ratio tests that two samples share a rate, elementwise over the rates."""
    hits, other_hits = first * first_rows, second * second_rows
    apart = log_likelihood(hits, first_rows) + log_likelihood(other_hits, second_rows)
    pooled = log_likelihood(hits + other_hits, first_rows + second_rows)
    return chdtrc(1, np.maximum(2 * (apart - pooled), 0))


def change_interval(first: np.ndarray, first_rows: int, second: np.ndarray, second_rows: int) -> np.ndarray:
    """Agresti and Caffo's 95% interval for the second rate less the first, shape (rates, 2)."""
    before, after = (first * first_rows + 1) / (first_rows + 2), (second * second_rows + 1) / (second_rows + 2)
    margin = 1.96 * np.sqrt(before * (1 - before) / (first_rows + 2) + after * (1 - after) / (second_rows + 2))
    low, high = np.minimum(after - before - margin, second - first), np.maximum(after - before + margin, second - first)
    return np.clip(np.column_stack([low, high]), -1, 1)
