"""Finding the key that says which rows are one person's. As a feature it would let a model recognise people."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from dagan_core.scoring.parsing.cells import distinct
from dagan_core.scoring.parsing.headers import words
from dagan_core.scoring.parsing.keys import read_keys
from dagan_core.scoring.schema import Column
from dagan_core.tables import column_names

_EMAIL = r"[^@ ]+@[^@ ]+\.[^@ ]+"
_CODE = r"[!-~]*[0-9][!-~]*|[A-Z][A-Za-z]* #?[0-9]+"
_FULL_NAME = r"[^ ]+( [^ ]+){1,4}"
_CAPITALISED = r"[A-Z][^ 0-9]+( [A-Z][^ 0-9]*){1,2}"
# The limits below were set so that no public table of the benchmarks gets a false group.
_FEWEST_NAMED, _FEWEST_UNNAMED = 10, 30  # different values
_MOST_ROWS_EACH = 25
_MOST_TRIED = 10
_COMPARED_KEYS, _COMPARED_COLUMNS = 500, 40


@dataclass(frozen=True)
class _Candidate:
    column: Column
    cells: pd.Series

    @cached_property
    def values(self) -> int:
        """How many different cells there are, or 0 if none repeats."""
        codes, values = distinct(self.cells)
        return len(values) if len(values) < (codes >= 0).sum() else 0

    @cached_property
    def keys(self) -> pd.Series:
        return read_keys(self.column, self.cells).reset_index(drop=True)

    @cached_property
    def counts(self) -> pd.Series:
        return self.keys.value_counts()

    def spelt_as(self, pattern: str) -> bool:
        return bool(self.counts.index.str.fullmatch(pattern).mean() >= 0.9)

    @cached_property
    def named_for_people(self) -> bool:
        named = column_names.names_people(self.column.name)
        if not (named or (self.column.kind != "number" and "@" in str(self.cells.dropna().head(9).tolist()))):
            return False
        if len(self.counts) < min(_FEWEST_NAMED, max(3, self.counts.sum() / 4)):
            return False
        if not named:
            return self.spelt_as(_EMAIL)
        if " " in words(self.column.name) or self.spelt_as(f"{_CODE}|{_EMAIL}"):
            return True
        # A bare `subject` or `name` may hold school subjects or titles, which many rows share.
        return self.thinly_spread and self.column.kind != "text" and self.spelt_as(_FULL_NAME)

    @cached_property
    def thinly_spread(self) -> bool:
        """Whether there are many values with a few rows each. In a category, some values are common."""
        rows, values = self.counts.sum(), len(self.counts)
        if values < _FEWEST_UNNAMED or rows > _MOST_ROWS_EACH * values:
            return False
        return bool(self.counts.iloc[0] <= max(0.01 * rows, 6 * rows / values))


def find_keys(columns: list[Column], table: Mapping[str, pd.Series], label: str | None) -> list[str]:
    """The `columns` of the raw `table` that repeat and name people, the likeliest first."""
    candidates = [_Candidate(column, table[column.name]) for column in columns if _may_be_a_key(column, table)]
    candidates = sorted((each for each in candidates if each.values), key=lambda each: -each.values)
    # Whatever a person keeps between visits, such as an income, behaves like a key. So a name outranks behaviour.
    if named := [each.column.name for each in candidates if each.named_for_people]:
        return named
    unnamed = [each for each in candidates if not _is_named_otherwise(each.column.name)]
    unnamed.sort(key=lambda each: (not column_names.names_a_key(each.column.name), each.column.kind == "number"))
    tried = [each for each in unnamed if each.values >= _FEWEST_UNNAMED][:_MOST_TRIED]
    found = (each.column.name for each in tried if each.thinly_spread and _behaves_as_a_key(each, table, label))
    return list(islice(found, 1))


def repeats_only_in_copies(column: Column, table: Mapping[str, pd.Series]) -> bool:
    """Whether rows that share a value of the column are the same in every other, as when a file is appended twice."""
    keys = read_keys(column, table[column.name]).reset_index(drop=True)
    rows = keys.index[keys.duplicated(keep=False) & keys.notna()]
    if rows.empty:
        return True
    others = (pd.Series(distinct(cells.iloc[rows])[0], rows) for name, cells in table.items() if name != column.name)
    return all((codes.groupby(keys[rows]).nunique() == 1).all() for codes in others)


def _may_be_a_key(column: Column, table: Mapping[str, pd.Series]) -> bool:
    """A quick look, which spares most columns the reading of their keys."""
    name, cells = column.name, table[column.name]
    if column.kind not in ("category", "text") and (not column.integer or column.style.clock):
        return False
    if column.kind != "number" or column_names.names_people(name):
        return True
    return not _is_named_otherwise(name) and (column_names.names_a_key(name) or _is_even(column, cells))


def _is_even(column: Column, cells: pd.Series) -> bool:
    """Keys are counted off or drawn at random, so they cover their range evenly. Amounts bunch, and are often round."""
    numbers = column.read(cells).values
    numbers = np.sort(numbers[~np.isnan(numbers)])
    values = np.count_nonzero(np.diff(numbers)) + 1
    if values < max(_FEWEST_UNNAMED, len(numbers) / _MOST_ROWS_EACH) or numbers[0] < 0:
        return False
    # Ages are even too, but they neither start at 1 nor run to hundreds.
    if (numbers[0] > 10 and numbers[-1] < 200) or (numbers % 5 == 0).mean() > 0.5:
        return False
    uneven = np.abs((numbers - numbers[0]) / np.ptp(numbers) - np.linspace(0, 1, len(numbers))).max()
    return bool(uneven <= 0.03 + 1.2 / np.sqrt(values))


def _is_named_otherwise(name: str) -> bool:
    return column_names.names_something_shared(name) or column_names.names_a_measurement(name)


def _behaves_as_a_key(candidate: _Candidate, table: Mapping[str, pd.Series], label: str | None) -> bool:
    name, counts = candidate.column.name, candidate.counts
    if column_names.names_a_key(name):
        return candidate.column.kind != "text"
    if candidate.column.kind == "number" or candidate.spelt_as(_CAPITALISED):
        return _rows_are_alike(candidate, table, label)
    if not candidate.spelt_as(_CODE):
        return False
    # Serial codes that seldom come more than a few times teach a model nothing but who is who.
    serial = counts.index.str.replace("[0-9]", "", regex=True).nunique() == 1 or counts.index.str.len().min() >= 8
    return (serial and counts.mean() <= 4) or _rows_are_alike(candidate, table, label)


def _rows_are_alike(candidate: _Candidate, table: Mapping[str, pd.Series], label: str | None) -> bool:
    """Whether rows with one key are far more alike than rows with neighbouring keys. A measurement's are not."""
    keys, counts = candidate.keys, candidate.counts
    repeated = counts.index[counts > 1].sort_values()
    in_order = repeated[np.argsort(repeated.str.len(), kind="stable")[:_COMPARED_KEYS]]
    place = pd.Series(in_order.get_indexer(keys))
    place = place[place >= 0]
    names = [name for name in table if name not in (candidate.column.name, label)][:_COMPARED_COLUMNS]
    rows = pd.DataFrame({name: _comparable(table[name].iloc[place.index]) for name in [*names, label] if name})
    # Copies of a row say nothing. Hashes put the rest in an order that does not depend on the table's.
    rows.index = pd.MultiIndex.from_arrays([place, pd.util.hash_pandas_object(rows, index=False)])
    rows = rows[~rows.index.duplicated()].sort_index()
    same = np.diff(rows.index.get_level_values(0)) == 0
    if min(same.sum(), (~same).sum()) < _FEWEST_UNNAMED / 2:
        return False
    steps = rows.diff().iloc[1:].abs()
    within, between = steps[same].mean(), steps[~same].mean()
    ratios = (within / between)[between > 0.1]
    fixed = ratios <= 0.05
    return bool(fixed.get(label, False) or fixed.sum() >= 2 or (ratios <= 0.5).mean() >= 0.5)


def _comparable(cells: pd.Series) -> np.ndarray:
    """(rows,) each cell's rank, from 0 to 1: by size among numbers, and otherwise by spelling."""
    reading = Column("", "number").read(cells)
    values = Column("", "text").read(cells).values if reading.unreadable.any() else reading.values
    return pd.Series(values).rank(pct=True).to_numpy()
