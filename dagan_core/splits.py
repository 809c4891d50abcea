"""Which part each row plays. Texts get their folds in `scoring.text_scores`, since a served model needs them too."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from dagan_core.task import Task

# Changing these shares would let a stored model be judged on rows that it was trained on.
HOLDOUT_SHARE, VALIDATION_SHARE, TARGET_HOLDOUT_SHARE = 0.15, 0.10, 0.5
TARGET_VALIDATES_EVERY, TWO_SAMPLE_HOLDS_EVERY = 6, 3  # rows
FOLDS, INNER_FOLDS, NO_FOLD = 5, 3, -1  # of the imputer
MOST_HOLDOUT_ROWS = 10_000  # of the imputer; a time limit


class Parts(NamedTuple):
    """(rows,) masks that never overlap. A row without a label is in none."""

    training: np.ndarray  # generators and learners are fitted on these labels alone
    validation: np.ndarray  # these stop training early, and weigh the learners
    holdout: np.ndarray  # these only evaluate


def split_source(rows: pd.DataFrame, labels: np.ndarray, task: "Task") -> Parts:
    """By a hash of the cells, so a row keeps its part in every version that is compared, and duplicates share one."""
    labelled, uniforms = task.labelled(labels), hash_unit_interval(rows, labels)
    training = labelled & (uniforms >= HOLDOUT_SHARE + VALIDATION_SHARE)
    training |= task.unseen(labels, training)  # a class that would have no row to learn from keeps them all
    holdout = labelled & ~training & (uniforms < HOLDOUT_SHARE)
    return Parts(training, labelled & ~training & ~holdout, holdout)


def split_target(rows: pd.DataFrame, labels: np.ndarray, task: "Task") -> Parts:
    labelled, holdout = task.labelled(labels), np.zeros(len(labels), bool)
    holdout[labelled] = hash_unit_interval(rows[labelled], labels[labelled]) < TARGET_HOLDOUT_SHARE
    rest = labelled & ~holdout
    validation = rest & (rest.cumsum() % TARGET_VALIDATES_EVERY == 0)
    return Parts(rest & ~validation, validation, holdout)


def two_sample_holdout(count: int) -> np.ndarray:
    """(count,) which of some shuffled rows score a two-sample test."""
    return np.arange(count) % TWO_SAMPLE_HOLDS_EVERY == 0


def imputer_folds(rows: pd.DataFrame, holdout_share: float | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(rows,) the fold that holds each row out, or NO_FOLD; and likewise the folds for out-of-fold scores.

    Without a `holdout_share` every row is cross-validated. With one, only the rows not held out have an inner fold.
    """
    uniforms = (hash_unit_interval(rows, np.zeros(len(rows), int)) + np.random.default_rng(seed).random()) % 1
    if holdout_share is None:
        folds = np.unique(uniforms, return_inverse=True)[1] % FOLDS
        return folds, folds
    holdout = uniforms < min(holdout_share, MOST_HOLDOUT_ROWS / len(rows))
    inner = (uniforms * 2**20).astype(int) % INNER_FOLDS  # low digits, which say nothing of the holdout
    return np.where(holdout, 0, NO_FOLD), np.where(holdout, NO_FOLD, inner)


def hash_unit_interval(rows: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """(rows,) a number in [0, 1) for each row, from its cells alone, whatever the order of rows and columns.

    In a table of a few coarse columns most rows repeat by chance, and keeping repeats together would hold out whole
    kinds of row. There, the n-th repeat of a row and its label gets a number of its own.
    """
    hashes = pd.util.hash_pandas_object(rows[sorted(rows.columns)], index=False).reset_index(drop=True)
    if hashes.nunique() < len(hashes) / 2:
        repeats = pd.DataFrame({"row": hashes, "repeat": hashes.groupby([hashes, labels]).cumcount()})
        hashes = pd.util.hash_pandas_object(repeats, index=False)
    return pd.util.hash_array(hashes.to_numpy()) / 2.0**64
