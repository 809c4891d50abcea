"""Whose each training row is, and summaries of cells that single nobody out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from dagan_core.scoring.parsing.keys import number_keys
from dagan_core.scoring.privacy import fewest_people, once_per_person
from dagan_core.scoring.schema import Schema


@dataclass(frozen=True)
class People:
    numbers: np.ndarray  # (rows,) equal for one person's rows
    repeat: bool  # whether anyone has several rows
    fewest: int  # who must have a value for it to be stored

    @classmethod
    def of(cls, schema: Schema, table: pd.DataFrame) -> Self:
        """By the group or else the id of a raw `table`. Without either, each row is a person."""
        keys = schema.keys(table, "group" if schema.group else "id")
        numbers = np.arange(len(table)) if keys is None else number_keys(keys)
        count = len(pd.unique(numbers))
        return cls(numbers, count < len(table), fewest_people(count))

    def take(self, rows: np.ndarray) -> "People":
        return People(self.numbers[rows], self.repeat, self.fewest)

    def once(self, cells: np.ndarray) -> np.ndarray:
        """The observed ones among (rows,) `cells`, without one person's repeats of a value."""
        observed = ~np.isnan(cells)
        return once_per_person(cells[observed], self.numbers[observed] if self.repeat else None)

    def quantiles(self, cells: np.ndarray, count: int) -> np.ndarray:
        """(count,) evenly spaced quantiles of (rows,) `cells`, of which some must be observed.

        Each is the roundest number within the span of `fewest` neighbouring cells, so it is a cell's own value only
        where that many share it.
        """
        ordered = np.sort(self.once(cells))
        reach = min(self.fewest, len(ordered)) - 1
        starts = np.linspace(0, len(ordered) - 1 - reach, count).round().astype(int)
        low, high = ordered[starts], ordered[starts + reach]
        steps = np.ldexp(0.5, np.frexp(high - low)[1])
        return np.sort(np.where(high > low, np.ceil(low / steps) * steps, low))
