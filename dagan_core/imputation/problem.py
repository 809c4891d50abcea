"""The training rows, which of them are held out, and what is hidden when a held-out cell is estimated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from dagan_core.fitting.deadline import Deadline
from dagan_core.imputation.folds import NO_FOLD
from dagan_core.imputation.layout import Inputs, Layout
from dagan_core.imputation.people import People

MOST_PASSES = 32  # a time limit: how often validation runs a model over its rows
MOST_CELLS = 10_000_000  # a memory limit

Wanted = dict[int, np.ndarray]
"""For each column, the positions of the rows whose cell is to be estimated."""
Estimates = dict[int, np.ndarray]
"""For each column, (views, rows, width): a probability for each class, or a number's mean and standard deviation."""


class Member(Protocol):
    """A fitted model. It offers one or more `views` of each column that it covers, which the blend weighs."""

    kind: ClassVar[str]

    @property
    def views(self) -> list[str]: ...

    def predict(self, inputs: Inputs, wanted: Wanted) -> Estimates: ...

    def without_fold(self, fold: int) -> Self:
        """Of a cross-validated member, the part that was not trained on that fold's rows."""

    def save(self, folder: Path) -> None: ...

    @classmethod
    def load(cls, folder: Path) -> Self: ...


class Fit(NamedTuple):
    """A member, and its estimates of the held-out cells by models that never saw those rows."""

    member: Member
    holdout: Estimates


@dataclass(frozen=True)
class Problem:
    inputs: Inputs
    weights: np.ndarray  # (rows,) with mean 1
    people: People
    fold: np.ndarray  # (rows,) this and the next are from `Folds`
    inner_fold: np.ndarray
    mask_rates: np.ndarray  # (columns, columns) from `learn_mask_rates`
    seed: int
    deadline: Deadline

    @property
    def layout(self) -> Layout:
        return self.inputs.layout

    @property
    def folds(self) -> int:
        return max(int(self.fold.max()) + 1, 1)

    def holdout(self, column: int) -> np.ndarray:
        """The rows whose cell in `column` is estimated for validation."""
        return np.flatnonzero((self.fold != NO_FOLD) & self.inputs.observed[:, column])

    def hidden(self, columns: Sequence[int], rows: np.ndarray) -> np.ndarray:
        """(rows, columns) what to hide so that these rows look like rows that lack `columns`."""
        return self._draws[rows] < self.mask_rates[columns].max(0)

    def validate(self, models: Sequence[Callable[[Inputs, Wanted], Estimates]], columns: list[int]) -> Estimates:
        """The held-out estimates of one model for each fold. A wide table hides several columns in each pass."""
        parts: dict[int, list[np.ndarray]] = {column: [] for column in columns}
        for fold, predict in enumerate(models):
            rows = np.flatnonzero(self.fold == fold)
            inputs = self.inputs.take(rows)
            for group in in_passes(columns):
                self.deadline.check()
                wanted = {column: np.flatnonzero(inputs.observed[:, column]) for column in group}
                for column, estimates in predict(inputs.hide(self.hidden(group, rows)), wanted).items():
                    parts[column].append(estimates)
        orders = {column: np.argsort(np.argsort(self.fold[self.holdout(column)], kind="stable")) for column in columns}
        return {column: np.concatenate(parts[column], 1)[:, orders[column]] for column in columns}

    @cached_property
    def _draws(self) -> np.ndarray:
        return np.random.default_rng(self.seed).random(self.inputs.values.shape, np.float32)


def in_passes(columns: list[int]) -> list[list[int]]:
    """Groups of columns that are estimated together: one each, unless the table is wide."""
    return [columns[start::MOST_PASSES] for start in range(min(len(columns), MOST_PASSES))]


def learn_mask_rates(missing: np.ndarray, outputs: list[int]) -> np.ndarray:
    """(columns, columns) the chance that an input is hidden when a column is estimated, from (rows, columns) gaps.

    Gaps come together: a row that lacks its colour often lacks its finish too. A model that leaned on the finish would
    pass validation and then fail, so each input is hidden as far as it goes missing with the column. Where a column
    has no gaps to learn that from, the other outputs are taken to be missing now and then.
    """
    missing = missing[:: missing.size // MOST_CELLS + 1].astype(np.float32)
    gaps, together = missing.sum(0), missing.T @ missing
    absent, present = gaps.clip(1)[:, None], (len(missing) - gaps).clip(1)[:, None]
    with_gap, without, rate = together / absent, (gaps - together) / present, gaps / len(missing)
    noise = np.sqrt(rate * (1 - rate) * (1 / absent + 1 / present))
    # Only a difference of three standard errors counts, and no input is hidden always.
    excess = with_gap - without
    mask_rates = np.where(excess > 3 * noise, excess / (1 - without).clip(1e-6), 0).clip(0, 0.9)
    mask_rates[np.ix_(gaps == 0, outputs)] = 1 / len(outputs)
    np.fill_diagonal(mask_rates, 1)
    return mask_rates
