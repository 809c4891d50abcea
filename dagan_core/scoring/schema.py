"""The source's columns and label, and the one coercion that every interface applies to raw rows."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from .damage import describe_damage
from .errors import InputError
from .parsing.cells import cell_text, quote
from .parsing.column import Column, Kind, Reading
from .parsing.headers import list_names, match_headers
from .parsing.keys import number_keys, read_keys
from .renames import find_renames

__all__ = ["Column", "Kind", "Label", "Schema"]

# Up to here, reading cell by cell is faster than pandas' cost per column.
_FEW_ROWS = 32
_CAUSES_SHOWN = 8


@dataclass(frozen=True)
class Label:
    """The column to predict. `classes` are sorted, in the labels' own spelling and type."""

    name: str
    classes: tuple[Any, ...]
    markers: tuple[str, ...] = ()

    @cached_property
    def column(self) -> Column:
        """The label as a category, whose levels are the classes."""
        levels = tuple(str(cell_text(value)) for value in self.classes)
        bands = any(isinstance(value, pd.Interval) for value in self.classes)
        return Column(self.name, "category", levels, markers=self.markers, bands=bands)

    def encode(self, labels: pd.Series) -> np.ndarray:
        """Each label's index in `classes`, int64 (rows,); -1 for a gap or a class that the source never had."""
        codes = self.column.read(labels).values
        return np.where(codes < len(self.classes), codes, -1)

    def to_dict(self) -> dict[str, Any]:
        """The label as JSON values."""
        classes = [_band_to_dict(value) if isinstance(value, pd.Interval) else value for value in self.classes]
        return asdict(self) | {"classes": classes}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Label":
        """The inverse of `to_dict`."""
        classes = tuple(pd.Interval(**value) if isinstance(value, dict) else value for value in stored["classes"])
        return cls(stored["name"], classes, tuple(stored["markers"]))


def _band_to_dict(band: pd.Interval) -> dict[str, Any]:
    left, right = np.array([band.left, band.right]).tolist()
    return {"left": left, "right": right, "closed": band.closed}


@dataclass(frozen=True)
class Schema:
    """What the source holds: its features in order, its label, and why each other column is not used.

    Attributes:
        header: The source's columns without the label, ignored ones included: the meaning of an array's columns.
        id: The column that names each row.
        group: The column that says whose each row is, where a person may have several.
        time: The date or number that puts rows in order of time.
        role_columns: The rules for the cells of those three, which need not be features.
    """

    columns: tuple[Column, ...]
    label: Label | None = None
    ignored: dict[str, str] = field(default_factory=dict)
    header: tuple[str, ...] = ()
    id: str | None = None
    group: str | None = None
    time: str | None = None
    role_columns: tuple[Column, ...] = ()

    @cached_property
    def names(self) -> list[str]:
        """The features' names."""
        return [column.name for column in self.columns]

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.names.index(name)]

    def locate(self, frame: pd.DataFrame) -> dict[str, int]:
        """The position in `frame` of each feature, ignored column and label that it has.

        Refuses another table, and one that has a feature under another name.
        """
        found = frame.columns.tolist()
        positions = match_headers(found, [*self.names, *self.ignored, *([self.label.name] if self.label else [])])
        if found == list(range(len(found))):
            # An array's columns are numbered from 0, which may also be names in a source with other numbers.
            is_array = isinstance(frame.columns, pd.RangeIndex) or not positions.keys() >= set(self.header)
            if len(found) == len(self.header) and is_array:
                positions = {name: position for position, name in enumerate(self.header)}
            elif len(found) == len(self.names) and not positions:
                positions = {name: position for position, name in enumerate(self.names)}
        absent = [column for column in self.columns if column.name not in positions]
        if absent and (renames := find_renames(absent, frame, positions, self.header)):
            pairs = [f"{quote(other)} for {quote(name)}" for name, other in renames.items()]
            more = f" and {len(pairs) - _CAUSES_SHOWN:,} more" if len(pairs) > _CAUSES_SHOWN else ""
            raise InputError(
                f"{'a column seems' if len(pairs) == 1 else 'columns seem'} to be renamed: the table has "
                f"{', '.join(pairs[:_CAUSES_SHOWN])}{more}. Name columns as the source does. "
                "If one is a different column, add the source's as an empty column."
            )
        if 2 * len(absent) > len(self.columns):
            raise InputError(
                f"this looks like another table: it lacks {len(absent)} of the source's {len(self.columns)} columns "
                f"({list_names([column.name for column in absent])}) and has {list_names(found)}. "
                "If it is the right table, name its columns as the source does, and add absent ones as empty columns."
            )
        return positions

    def absent(self, frame: pd.DataFrame) -> list[str]:
        """The features that `frame` lacks, which are read as missing in every row."""
        positions = self.locate(frame)
        return [name for name in self.names if name not in positions]

    def check(self, frame: pd.DataFrame) -> None:
        """Refuse a batch of raw rows that validation by a derived suite would reject. It changes no row's answer."""
        people, readings = self.people(frame), zip(self.columns, self.read(frame), strict=True)
        causes = [cause for column, reading in readings if (cause := describe_damage(column, reading, people))]
        if causes:
            more = f" So do {len(causes) - _CAUSES_SHOWN:,} more columns." if len(causes) > _CAUSES_SHOWN else ""
            raise InputError(" ".join(causes[:_CAUSES_SHOWN]) + more)

    def read(self, frame: pd.DataFrame) -> list[Reading]:
        """One reading per feature: `coerce` without the cost of building a frame."""
        positions = self.locate(frame)
        few = frame.to_numpy(dtype=object).T.tolist() if len(frame) <= _FEW_ROWS else None
        readings = []
        for column in self.columns:
            position = positions.get(column.name)
            if position is None:
                reading = column.read_absent(len(frame))
            else:
                reading = column.read(frame.iloc[:, position]) if few is None else column.read_cells(few[position])
                if np.count_nonzero(reading.unreadable):
                    raise InputError(column.complaint(frame.iloc[:, position], reading.unreadable))
            readings.append(reading)
        return readings

    def coerce(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The features of raw rows, in the source's order, with the frame's index. Coercing twice changes nothing.

        Numbers and booleans become float64, dates datetime64[us], text `str`, and a category a Categorical of its
        `levels` followed by any unseen values. An absent column is all gaps.
        """
        return self.assemble(self.read(frame), frame.index)

    def assemble(self, readings: list[Reading], index: pd.Index) -> pd.DataFrame:
        """The coerced frame of one reading per feature."""
        arrays = {column.name: column.to_array(reading) for column, reading in zip(self.columns, readings, strict=True)}
        return pd.DataFrame(arrays, index=index, copy=False)

    def keys(self, frame: pd.DataFrame, role: Literal["id", "group"]) -> pd.Series | None:
        """(rows,) each raw row's key as text in one spelling, or a gap. None if schema or frame lacks the column."""
        found = self._in_role(frame, getattr(self, role))
        return read_keys(*found) if found else None

    def people(self, frame: pd.DataFrame) -> np.ndarray | None:
        """(rows,) a number for each raw row's person, by its group. None if the frame has no such column."""
        keys = self.keys(frame, "group")
        return None if keys is None else number_keys(keys)

    def times(self, frame: pd.DataFrame) -> np.ndarray | None:
        """(rows,) each raw row's time as a float, in days for dates, or NaN. None if there is no such column."""
        if not (found := self._in_role(frame, self.time)):
            return None
        column, cells = found
        values, unreadable, _ = column.read(cells)
        if unreadable.any():
            raise InputError(column.complaint(cells, unreadable))
        return (values - np.datetime64(0, "s")) / np.timedelta64(1, "D") if column.kind == "date" else values

    def _in_role(self, frame: pd.DataFrame, name: str | None) -> tuple[Column, pd.Series] | None:
        if name is None or (position := self.locate(frame).get(name)) is None:
            return None
        known = (column for column in (*self.role_columns, *self.columns) if column.name == name)
        return next(known, Column(name, "text")), frame.iloc[:, position]

    def to_dict(self) -> dict[str, Any]:
        """The schema as JSON values."""
        return asdict(self) | {"label": self.label and self.label.to_dict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Schema":
        """The inverse of `to_dict`."""
        return cls(
            tuple(Column.from_dict(column) for column in stored["columns"]),
            Label.from_dict(stored["label"]) if stored["label"] else None,
            dict(stored["ignored"]),
            tuple(stored["header"]),
            stored.get("id"),
            stored.get("group"),
            stored.get("time"),
            tuple(Column.from_dict(column) for column in stored.get("role_columns", ())),
        )
