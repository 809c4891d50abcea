"""Linear models on sparse features, for text as a classifier's feature and for imputation."""

import threading
import warnings
from collections.abc import Callable

import numpy as np
from scipy import sparse

ABSENT_SCORE = -1.5  # below the margin at which the machines hold a wrong class
# liblinear shuffles with one random state for the whole process, so two fits at once would not be repeatable.
_LIBLINEAR = threading.Lock()


def fit_class_scores(
    features: sparse.csr_array,
    labels: np.ndarray,
    classes: int,
    row_weights: np.ndarray | None = None,
    ngrams: int | None = None,
    cost: float = 1.0,
    between_classes: Callable[[], None] = lambda: None,
) -> np.ndarray:
    """(features + 1, classes) weights of one support vector machine a class; the last row is the intercept.

    For each class the first `ngrams` features (by default all) are scaled by how much more often they occur in it
    than outside it (Wang and Manning, 2012), which lets a rare, telling word count.
    """
    # scikit-learn takes a second to import, which a table without text should not pay.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    scores = np.zeros((features.shape[1] + 1, classes), np.float32)
    scores[-1] = ABSENT_SCORE
    present = np.unique(labels)
    if len(present) < 2 or not features.shape[1]:
        return scores
    width, rows = features.shape[1], np.repeat(np.arange(len(labels)), np.diff(features.indptr))
    everywhere = np.bincount(features.indices, minlength=width)
    layout = features.indices.astype(np.int32), features.indptr.astype(np.int32)
    for label in present[1:] if classes == 2 else present:
        between_classes()
        inside = np.bincount(features.indices[labels[rows] == label], minlength=width)
        scale = np.ones(width)
        scale[:ngrams] = _log_count_ratio(inside[:ngrams], (everywhere - inside)[:ngrams])
        scaled = sparse.csr_array((features.data * scale[features.indices], *layout), shape=features.shape)
        machine = LinearSVC(C=cost, tol=0.05, max_iter=200, dual=True, random_state=0)
        with _LIBLINEAR, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            machine.fit(scaled, labels == label, sample_weight=row_weights)
        scores[:, label] = np.append(machine.coef_[0] * scale, machine.intercept_)
    if classes == 2:
        scores[:, 0] = -scores[:, 1]
    return scores


def _log_count_ratio(inside: np.ndarray, outside: np.ndarray, smoothing: float = 0.3) -> np.ndarray:
    inside, outside = inside + smoothing, outside + smoothing
    ratio = np.log(inside / inside.sum()) - np.log(outside / outside.sum())
    return np.sqrt(ratio**2 + 0.25)
