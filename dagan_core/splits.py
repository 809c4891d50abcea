"""Which part each row plays. Texts get their folds in `scoring.text_scores`, since a served model needs them too."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from dagan_core.task import Task

# Changing these shares would let a stored model be judged on rows that it was trained on.
HOLDOUT_SHARE, VALIDATION_SHARE, TARGET_HOLDOUT_SHARE = 0.15, 0.10, 0.5
TARGET_VALIDATION_SHARE = 1 / 12
TWO_SAMPLE_HOLDS_EVERY = 3  # rows
FOLDS, INNER_FOLDS, NO_FOLD = 5, 3, -1  # of the imputer
MOST_HOLDOUT_ROWS = 10_000  # of the imputer; a time limit
NO_KEY = 0  # the hash of a row that has no id or group

Cutoff = tuple[float, float]  # a time, and a number from `uniforms` that settles ties


class Parts(NamedTuple):
    """(rows,) masks that never overlap. A row without a label is in none."""

    training: np.ndarray  # generators and learners are fitted on these labels alone
    validation: np.ndarray  # these stop training early, and weigh the learners
    holdout: np.ndarray  # these only evaluate

    @property
    def learnt(self) -> np.ndarray:
        """The rows whose labels shaped a model in any way."""
        return self.training | self.validation


def split_source(people: np.ndarray, labels: np.ndarray, task: "Task", late: np.ndarray | None = None) -> Parts:
    """By each row's person, so a row keeps its part when others are added. `late` rows are the holdout, if given."""
    labelled, drawn = task.labelled(labels), uniforms(people)
    holdout = drawn < HOLDOUT_SHARE if late is None else late
    validation = (drawn >= HOLDOUT_SHARE) & (drawn < HOLDOUT_SHARE + VALIDATION_SHARE) & ~holdout
    training = labelled & ~holdout & ~validation
    # A class that would have no row to learn from keeps them all.
    training |= labelled & whole_people(task.unseen(labels, training), people)
    return Parts(training, labelled & ~training & validation, labelled & ~training & holdout)


def split_target(people: np.ndarray, labelled: np.ndarray, trains: np.ndarray, judges: np.ndarray) -> Parts:
    """Half of the people judge, but for the rows that must be among those that `trains` or `judges` marks."""
    drawn = uniforms(people)
    holdout = labelled & ((drawn < TARGET_HOLDOUT_SHARE) | judges) & ~trains
    validation = labelled & ~holdout & (drawn >= 1 - TARGET_VALIDATION_SHARE)
    return Parts(labelled & ~holdout & ~validation, validation, holdout)


def latest_cutoff(people: np.ndarray, times: np.ndarray) -> Cutoff:
    """Where the latest rows begin, so that they make up the holdout."""
    starts, drawn = _first_times(people, times), uniforms(people)
    first = np.lexsort((drawn, starts))[int(len(people) * (1 - HOLDOUT_SHARE))]
    return float(starts[first]), float(drawn[first])


def from_cutoff(people: np.ndarray, times: np.ndarray, cutoff: Cutoff) -> np.ndarray:
    """(rows,) whether each row's person first came at the cutoff or later."""
    starts = _first_times(people, times)
    return (starts > cutoff[0]) | ((starts == cutoff[0]) & (uniforms(people) >= cutoff[1]))


def _first_times(people: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(rows,) when each row's person first came. Those with no time count as the earliest."""
    return np.nan_to_num(pd.Series(times).groupby(people).transform("min").to_numpy(), nan=np.finfo(float).min)


def whole_people(chosen: np.ndarray, people: np.ndarray) -> np.ndarray:
    """(rows,) the `chosen` rows, and every other row of the same people."""
    return among(people, people[chosen])


def among(hashes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`np.isin` without its sort. NO_KEY matches nothing."""
    return pd.Index(hashes).isin(others) & (hashes != NO_KEY)


def two_sample_holdout(count: int) -> np.ndarray:
    """(count,) which of some shuffled rows score a two-sample test."""
    return np.arange(count) % TWO_SAMPLE_HOLDS_EVERY == 0


def imputer_folds(
    rows: pd.DataFrame, holdout_share: float | None, seed: int, people: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """(rows,) the fold that holds each row out, or NO_FOLD; and likewise the folds for out-of-fold scores.

    Without a `holdout_share` every row is cross-validated. With one, only the rows not held out have an inner fold.
    Rows with the same number in `people` share their folds.
    """
    if people is None:
        people = people_of(hash_rows(rows), np.zeros(len(rows), int))
    drawn = (uniforms(people) + np.random.default_rng(seed).random()) % 1
    if holdout_share is None:
        folds = np.unique(drawn, return_inverse=True)[1] % FOLDS
        return folds, folds
    holdout = drawn < min(holdout_share, MOST_HOLDOUT_ROWS / len(rows))
    inner = (drawn * 2**20).astype(int) % INNER_FOLDS  # low digits, which say nothing of the holdout
    return np.where(holdout, 0, NO_FOLD), np.where(holdout, NO_FOLD, inner)


def hash_rows(rows: pd.DataFrame) -> np.ndarray:
    """(rows,) from each coerced row's cells alone, whatever the order of rows and columns."""
    return pd.util.hash_pandas_object(rows[sorted(rows.columns)], index=False).to_numpy()


def hash_keys(keys: pd.Series) -> np.ndarray:
    """(rows,) from keys in one spelling; NO_KEY for a gap."""
    return np.where(keys.notna(), pd.util.hash_pandas_object(keys, index=False), np.uint64(NO_KEY))


def is_coarse(hashes: np.ndarray) -> bool:
    """Whether most rows repeat, as they do by chance in a table of a few coarse columns."""
    return len(pd.unique(hashes)) < len(hashes) / 2


def people_of(
    hashes: np.ndarray, labels: np.ndarray, groups: np.ndarray | None = None, coarse: bool | None = None
) -> np.ndarray:
    """(rows,) a hash for each row's person: that of its group, or else that of its cells.

    In a `coarse` table, keeping equal rows together would hold out whole kinds of row. There, the n-th repeat of a
    row and its label is a person of its own.
    """
    if is_coarse(hashes) if coarse is None else coarse:
        repeat = pd.Series(hashes).groupby([hashes, labels]).cumcount()
        hashes = pd.util.hash_pandas_object(pd.DataFrame({"row": hashes, "repeat": repeat}), index=False).to_numpy()
    return hashes if groups is None else np.where(groups == NO_KEY, hashes, groups)


def uniforms(people: np.ndarray) -> np.ndarray:
    """(rows,) a number in [0, 1) for each row's person."""
    return pd.util.hash_array(people) / 2.0**64
