"""Coerced rows as one matrix of floats, which is what generators, classifiers and imputers work on."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .calendar_parts import phase
from .schema import Column, Schema
from .text_scores import TextScores

MOST_LEVELS = 254  # with the code for all others and the gap, a category fits LightGBM's 256 bins
OTHER = "(other)"
EPOCH, DAY = np.datetime64(0, "s"), np.timedelta64(1, "D")


def encode_cells(column: Column, cells: pd.Series, most_levels: int = MOST_LEVELS) -> np.ndarray:
    """(rows,) the coerced cells of a column that is not text: codes for a category, days for a date."""
    return _as_numbers(column, _as_read(column, cells), most_levels)


def _as_read(column: Column, cells: pd.Series) -> Any:
    """Coerced cells as the `values` of their `Reading`."""
    if column.kind == "category":
        return cells.array.codes.astype(int)
    return cells if column.kind == "text" else cells.to_numpy()


def _as_numbers(column: Column, read: np.ndarray, most_levels: int = MOST_LEVELS) -> np.ndarray:
    if column.kind == "category":
        return np.where(read < 0, np.nan, np.minimum(read, min(len(column.levels), most_levels)))
    return column.date_style.draw_in((read - EPOCH) / DAY) if column.kind == "date" else read


def decode_cells(column: Column, numbers: np.ndarray, most_levels: int = MOST_LEVELS) -> Any:
    """Cells that encode to `numbers`."""
    if column.kind == "category":
        names = [*column.levels[:most_levels], OTHER, None]
        return np.array(names, object)[np.nan_to_num(numbers, nan=-1).astype(int)]
    return pd.to_datetime(np.round(numbers * 86_400), unit="s") if column.kind == "date" else numbers


@dataclass(frozen=True)
class Encoding:
    """Numbers and booleans as they are, categories as codes, dates as days, text as scores. NaN is a gap.

    Categories beyond the source's most frequent, and those it does not list, share one last code. A date's days are
    followed by its `calendar` parts. A text column without `texts` of its own is left out. A column's `sentinels`,
    such as -999, are gaps.
    """

    schema: Schema
    calendar: dict[str, list[str]] = field(default_factory=dict)
    texts: dict[str, TextScores] = field(default_factory=dict)

    @cached_property
    def owner(self) -> np.ndarray:
        """(width,) the position in the schema of the column behind each. Those of one owner go missing together."""
        return np.repeat(np.arange(len(self.schema.columns)), [self._width(column) for column in self.schema.columns])

    @cached_property
    def columns(self) -> list[Column]:
        """The schema column behind each column of the matrix."""
        return [self.schema.columns[position] for position in self.owner]

    @cached_property
    def codes(self) -> np.ndarray:
        """(width,) how many codes each category has; 0 for other kinds."""
        return np.array([(c.kind == "category") * (min(len(c.levels), MOST_LEVELS) + 1) for c in self.columns], int)

    @property
    def categorical(self) -> np.ndarray:
        return self.codes > 0

    @cached_property
    def places(self) -> dict[str, slice]:
        """Where in the matrix each encoded column lies."""
        ends = np.cumsum([self._width(column) for column in self.schema.columns]).tolist()
        spans = zip(self.schema.names, [0, *ends], ends, strict=False)
        return {name: slice(start, end) for name, start, end in spans if start < end}

    def tie_gaps(self, missing: np.ndarray) -> np.ndarray:
        """(rows, width) `missing`, with all columns of one owner following its first."""
        return missing[:, np.searchsorted(self.owner, self.owner)]

    def encode(self, rows: pd.DataFrame) -> np.ndarray:
        """(rows, width) from a coerced frame."""
        read = {name: _as_read(self.columns[place.start], rows[name]) for name, place in self.places.items()}
        return self._matrix(read, len(rows))

    def encode_raw(self, rows: pd.DataFrame) -> np.ndarray:
        """(rows, width) from raw rows, without building the coerced frame, which would double the cost of one row."""
        readings = zip(self.schema.names, self.schema.read(rows), strict=True)
        return self._matrix({name: reading.values for name, reading in readings}, len(rows))

    def _matrix(self, read: dict[str, Any], rows: int) -> np.ndarray:
        values = np.empty((rows, len(self.columns)))
        for name, place in self.places.items():
            if name in self.texts:
                values[:, place] = self.texts[name](pd.Series(read[name], dtype="str"))
                continue
            values[:, place.start] = _as_numbers(self.columns[place.start], read[name])
            for j, part in enumerate(self.calendar.get(name, []), place.start + 1):
                values[:, j] = phase(values[:, place.start], part)
        outside = (values <= self._sentinel_free[0]) | (values >= self._sentinel_free[1])
        for position in np.flatnonzero(outside.any(0)).tolist():
            values[self.columns[position].is_sentinel(values[:, position]), position] = np.nan
        return values

    @cached_property
    def _sentinel_free(self) -> np.ndarray:
        """(2, width), so that one comparison clears a whole row."""
        return np.array([column.sentinel_free for column in self.columns]).reshape(-1, 2).T

    def decode(self, values: np.ndarray) -> pd.DataFrame:
        """A coerced frame that encodes to `values`, but for text, which scores cannot give back: it is missing."""
        cells = {
            name: decode_cells(self.columns[place.start], values[:, place.start])
            for name, place in self.places.items()
            if name not in self.texts
        }
        return self.schema.coerce(pd.DataFrame(cells, index=range(len(values)), columns=self.schema.names))

    def decode_with_scores(self, values: np.ndarray) -> pd.DataFrame:
        """`decode`, with each text column replaced by its scores: `<name> score 1` and so on."""
        scores = {
            f"{name} score {number}": cells
            for name in self.texts
            for number, cells in enumerate(values[:, self.places[name]].T, 1)
        }
        texts = [column.name for column in self.schema.columns if column.kind == "text"]
        return self.decode(values).drop(columns=texts).assign(**scores)

    def to_dict(self) -> dict[str, Any]:
        texts = {name: scores.to_dict() for name, scores in self.texts.items()}
        return {"schema": self.schema.to_dict(), "calendar": self.calendar, "texts": texts}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        texts = {name: TextScores.from_dict(scores) for name, scores in stored["texts"].items()}
        return cls(Schema.from_dict(stored["schema"]), stored["calendar"], texts)

    def _width(self, column: Column) -> int:
        if column.kind == "text":
            return self.texts[column.name].width if column.name in self.texts else 0
        return 1 + len(self.calendar.get(column.name, []))
