"""Making precision and intervals mean what they say, from held-out cells."""

import numpy as np
from scipy.special import betaincinv

CONFIDENCE = 0.9  # that the precision of the cells above a threshold is no lower than promised


def precision_threshold(confidence: np.ndarray, right: np.ndarray, weights: np.ndarray, precision: float) -> float:
    """The lowest confidence above which the held-out cells show `precision`; infinity if there is none.

    The share that happened to be right is not enough: a threshold chosen by it misses on new rows half of the time.
    The lower end of its Clopper-Pearson interval must reach `precision`.
    """
    if not len(confidence):
        return np.inf
    order = np.argsort(-confidence, kind="stable")
    confidence, weights = confidence[order], weights[order] + 1e-12
    cells = weights.cumsum() ** 2 / (weights**2).cumsum()  # as many as these weighted cells are worth
    hits = cells * (weights * right[order]).cumsum() / weights.cumsum()
    shown = betaincinv(hits + 1e-9, cells - hits + 1, 1 - CONFIDENCE) >= precision
    shown &= np.append(confidence[1:] < confidence[:-1] - 1e-9, True)  # a threshold cannot part equal confidences
    return float(confidence[shown][-1]) - 1e-9 if shown.any() else np.inf


def interval_width(misses: np.ndarray, coverage: float) -> float:
    """The multiple of a cell's standard deviation that holds `coverage` of new cells, by split conformal prediction.

    `misses` are the held-out cells' errors, each divided by its standard deviation. Too few of them give infinity.
    """
    rank = int(np.ceil((len(misses) + 1) * coverage))
    return float(np.sort(np.abs(misses))[rank - 1]) if rank <= len(misses) else np.inf
