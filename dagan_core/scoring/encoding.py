"""Coerced rows as one matrix of floats, which is what generators and classifiers work on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .schema import Column, Schema

MOST_LEVELS = 254  # with the code for all others and the gap, a category fits LightGBM's 256 bins
OTHER = "(other)"
EPOCH, DAY = np.datetime64(0, "s"), np.timedelta64(1, "D")


@dataclass(frozen=True)
class Encoding:
    """Numbers and booleans as they are, dates as days, categories as codes. NaN is a gap.

    Categories beyond the source's most frequent, and those it never had, share one last code.
    """

    schema: Schema

    @cached_property
    def columns(self) -> list[Column]:
        """The schema column behind each column of the matrix."""
        return [column for column in self.schema.columns if column.kind != "text"]

    @cached_property
    def owner(self) -> np.ndarray:
        """(width,) the position in the schema of each of `columns`."""
        position = {column.name: i for i, column in enumerate(self.schema.columns)}
        return np.array([position[column.name] for column in self.columns], dtype=int)

    @cached_property
    def codes(self) -> np.ndarray:
        """(width,) how many codes each category has; 0 for other kinds."""
        return np.array([(c.kind == "category") * (min(len(c.levels), MOST_LEVELS) + 1) for c in self.columns], int)

    @property
    def categorical(self) -> np.ndarray:
        return self.codes > 0

    def encode(self, rows: pd.DataFrame) -> np.ndarray:
        """(rows, width) from a coerced frame."""
        values = np.empty((len(rows), len(self.columns)))
        for j, column in enumerate(self.columns):
            cells = rows[column.name]
            if column.kind == "category":
                codes = cells.array.codes
                values[:, j] = np.where(codes < 0, np.nan, np.minimum(codes.astype(int), self.codes[j] - 1))
            elif column.kind == "date":
                values[:, j] = (cells.to_numpy() - EPOCH) / DAY
            else:
                values[:, j] = cells.to_numpy()
        return values

    def decode(self, values: np.ndarray) -> pd.DataFrame:
        """A frame that encodes to `values`."""
        cells: dict[str, Any] = {}
        for column, numbers in zip(self.columns, values.T, strict=True):
            if column.kind == "category":
                names = [*column.levels, OTHER][: MOST_LEVELS + 1]
                cells[column.name] = np.array([*names, None], object)[np.nan_to_num(numbers, nan=-1).astype(int)]
            elif column.kind == "date":
                cells[column.name] = pd.to_datetime(np.round(numbers * 86_400), unit="s")
            else:
                cells[column.name] = numbers
        return self.schema.coerce(pd.DataFrame(cells).reindex(columns=[c.name for c in self.schema.columns]))

    def to_dict(self) -> dict[str, Any]:
        return {"schema": self.schema.to_dict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(Schema.from_dict(stored["schema"]))
