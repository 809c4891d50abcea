"""Point metrics. `labels` are class indices, shape (rows,); `proba` has shape (rows, classes)."""

import numpy as np
from scipy import sparse

SMALLEST_PROBABILITY = 1e-7
_CALIBRATION_BINS = 10


def log_loss(labels: np.ndarray, proba: np.ndarray) -> float:
    return float(row_losses(labels, proba).mean())


def row_losses(labels: np.ndarray, proba: np.ndarray) -> np.ndarray:
    """Each row's log-loss, shape (rows,)."""
    return -np.log(likelihoods(labels, proba))


def likelihoods(labels: np.ndarray, proba: np.ndarray) -> np.ndarray:
    """The probability given to each row's own class, shape (rows,)."""
    return np.maximum(proba[np.arange(len(labels)), labels], SMALLEST_PROBABILITY)


def auc_influence(labels: np.ndarray, proba: np.ndarray) -> tuple[float, np.ndarray]:
    """The AUC, and its derivative by each row's weight, shape (rows,), from DeLong's placements.

    It is one class against the rest, averaged over the classes present; 0.5 with fewer than two.
    """
    influence = np.zeros(len(labels))
    present = np.unique(labels)
    if len(present) < 2:
        return 0.5, influence
    # Of two classes, each has the same AUC as the other.
    scored = present[1:] if proba.shape[1] == 2 else present
    areas = []
    for label in scored:
        positive = labels == label
        positives, negatives = proba[positive, label], proba[~positive, label]
        beaten, beating = _share_below(positives, negatives), 1 - _share_below(negatives, positives)
        areas.append(beaten.mean())
        influence[positive] += (beaten - areas[-1]) / len(positives)
        influence[~positive] += (beating - areas[-1]) / len(negatives)
    return float(np.mean(areas)), influence / len(scored)


def _share_below(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of `others` below each score, a tie counting half."""
    ordered = np.sort(others)
    return (np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, side="right")) / (2 * len(others))


def rarer_class(labels: np.ndarray, classes: int) -> int | None:
    """The class whose F1 counts, or None beyond two classes."""
    return int(np.bincount(labels, minlength=2).argmin()) if classes == 2 else None


def f1_terms(labels: np.ndarray, predicted: np.ndarray, classes: int) -> sparse.csr_array:
    """Each row's part in the hits, the true rows and the predicted rows of each class; shape (3 * classes, rows)."""
    every = np.ones(len(labels))
    parts = [(labels, every * (labels == predicted)), (labels, every), (predicted, every)]
    return sparse.vstack([by_group(groups, values, classes) for groups, values in parts], format="csr")


def f1_of(totals: np.ndarray, rarer: int | None) -> np.ndarray:
    """F1 from sums of `f1_terms`, shape (3 * classes, ...)."""
    hits, true, predicted = np.split(totals, 3)
    scores = 2 * hits / np.maximum(true + predicted, 1e-9)
    return (scores * true).sum(axis=0) / np.maximum(true.sum(axis=0), 1e-9) if rarer is None else scores[rarer]


def calibration_terms(labels: np.ndarray, proba: np.ndarray) -> sparse.csr_array:
    """Each row's probability less its outcome, in its bin; shape (bins, rows)."""
    chosen = np.ones_like(labels) if proba.shape[1] == 2 else proba.argmax(axis=1)
    confidence = proba[np.arange(len(labels)), chosen]
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    return by_group(bins, confidence - (labels == chosen), _CALIBRATION_BINS)


def by_group(groups: np.ndarray, values: np.ndarray, count: int) -> sparse.csr_array:
    """A matrix of shape (count, rows) with each row's value in its group's line."""
    return sparse.csr_array((values, (groups, np.arange(len(groups)))), shape=(count, len(groups)))
