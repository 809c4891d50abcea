"""Which fold holds each row out. The rule is stored, so a later table shows which models never saw its rows."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote
from dagan_core.scoring.schema import Schema
from dagan_core.splits import hash_keys, hash_rows, is_coarse, people_of, uniforms

FOLDS, INNER_FOLDS, NO_FOLD = 5, 3, -1
MOST_HOLDOUT_ROWS = 10_000  # a time limit


@dataclass(frozen=True)
class Lottery:
    """Gives each person a fixed number in [0, 1): by the key in a `role`, or else by the row's cells."""

    role: Literal["group", "id"] | None
    coarse: bool

    @classmethod
    def fit(cls, schema: Schema, table: pd.DataFrame, rows: pd.DataFrame) -> Self:
        """From a raw `table` and its coerced `rows`."""
        role: Literal["group", "id"] = "group" if schema.group else "id"
        keys = schema.keys(table, role)
        # One person's rows have to be parted, or nothing would be left to learn from.
        return cls(role if keys is not None and keys.nunique(dropna=False) > 1 else None, is_coarse(hash_rows(rows)))

    def __call__(self, schema: Schema, table: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
        """(rows,) equal for one person's rows."""
        keys = schema.keys(table, self.role) if self.role else None
        if self.role and keys is None:
            raise InputError(f"the table lacks the column {quote(getattr(schema, self.role))}.")
        groups = None if keys is None else hash_keys(keys)
        return uniforms(people_of(hash_rows(rows), np.zeros(len(rows), int), groups, self.coarse))


@dataclass(frozen=True)
class Folds:
    """The `cuts` part the lottery's numbers into folds. Unless `cross_validated`, only the first is held out."""

    lottery: Lottery
    cuts: list[float]
    cross_validated: bool

    @classmethod
    def fit(cls, lottery: Lottery, drawn: np.ndarray, holdout_share: float | None) -> Self:
        """From the training rows' numbers. Without a `holdout_share` every row is cross-validated."""
        shares = np.arange(1, FOLDS) / FOLDS if holdout_share is None else [holdout_share]
        shares = np.minimum(shares, 1 if holdout_share is None else MOST_HOLDOUT_ROWS / len(drawn))
        people = np.unique(drawn)
        firsts = np.unique(np.ceil(shares * len(people)).astype(int))
        firsts = firsts[firsts < len(people)]
        return cls(lottery, ((people[firsts - 1] + people[firsts]) / 2).tolist(), holdout_share is None)

    def outer(self, drawn: np.ndarray) -> np.ndarray:
        """(rows,) the fold that holds each row out, or NO_FOLD."""
        fold = np.searchsorted(self.cuts, drawn)
        return fold if self.cross_validated else np.where(fold == 0, 0, NO_FOLD)

    def inner(self, drawn: np.ndarray) -> np.ndarray:
        """(rows,) likewise, for out-of-fold scores. Without cross-validation, a held-out row is in none."""
        if self.cross_validated:
            return self.outer(drawn)
        low_digits = (drawn * 2**20).astype(int)  # which say nothing of the holdout
        return np.where(self.outer(drawn) == NO_FOLD, low_digits % INNER_FOLDS, NO_FOLD)
