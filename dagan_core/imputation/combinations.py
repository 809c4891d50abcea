"""Which values of two columns can occur together, where one all but rules out values of the other."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from dagan_core.imputation.layout import Layout
from dagan_core.imputation.people import People

MOST_COLUMNS = 100  # a time limit; those with the most values are looked at
# Two columns are related if chance would put this many rows in other combinations, and at most this share of them is.
FEWEST_EXPECTED, MOST_EXCEPTIONS = 10, 0.05
UNKNOWN = -1

Codes = dict[int, np.ndarray]
"""For each column, (rows,) the number of each cell among the values that may be filled in, or UNKNOWN."""


@dataclass(frozen=True)
class Combinations:
    """For related columns, (values of the first, values of the second) whether a fill may put the two together."""

    allowed: dict[tuple[int, int], np.ndarray]

    @classmethod
    def fit(cls, layout: Layout, rows: pd.DataFrame, people: People) -> Self:
        """From coerced rows. A pair is a category with another, or with a number that has codes."""
        sizes = {j: size for j in range(len(layout.columns)) if (size := _size(layout, j)) > 1}
        chosen = sorted(sizes, key=lambda j: -sizes[j])[:MOST_COLUMNS]
        codes, allowed = {j: _read(layout, rows, j) for j in chosen}, {}
        for a, b in combinations(chosen, 2):
            if (layout.classes[a] or layout.classes[b]) and (a in layout.outputs or b in layout.outputs):
                both = np.where(np.minimum(codes[a], codes[b]) > UNKNOWN, codes[a] * sizes[b] + codes[b], np.nan)
                counts = np.bincount(people.once(both).astype(int), minlength=sizes[a] * sizes[b])
                if (found := _find_allowed(counts.reshape(sizes[a], sizes[b]), people.fewest)) is not None:
                    allowed[a, b] = found
        return cls(allowed)

    def read(self, layout: Layout, rows: pd.DataFrame) -> Codes:
        """The related columns of coerced rows."""
        return {column: _read(layout, rows, column) for column in self._partners}

    def permitted(self, column: int, codes: Codes, rows: np.ndarray) -> np.ndarray | None:
        """(rows, values) which values clash with the fewest of each row's known cells. None if any value will do."""
        if column not in self._partners:
            return None
        clashes = np.sum([table[codes[other][rows]] for other, table in self._partners[column]], 0)
        return clashes == clashes.min(1, keepdims=True)

    def to_dict(self) -> list[dict[str, Any]]:
        return [
            {"columns": pair, "shape": table.shape, "allowed": np.flatnonzero(table).tolist()}
            for pair, table in self.allowed.items()
        ]

    @classmethod
    def from_dict(cls, stored: list[dict[str, Any]]) -> Self:
        allowed = {}
        for pair in stored:
            table = allowed[tuple(pair["columns"])] = np.zeros(pair["shape"], bool)
            table.flat[pair["allowed"]] = True
        return cls(allowed)

    @cached_property
    def _partners(self) -> dict[int, list[tuple[int, np.ndarray]]]:
        """For each column: another, and (its values + 1, own values) which clash. The last row is for UNKNOWN."""
        partners: dict[int, list[tuple[int, np.ndarray]]] = {}
        for (a, b), table in self.allowed.items():
            for own, other, by_other in ((b, a, table), (a, b, table.T)):
                partners.setdefault(own, []).append((other, np.pad(~by_other, ((0, 1), (0, 0)))))
        return partners


def code_values(layout: Layout, column: int, numbers: np.ndarray) -> np.ndarray:
    """(rows,) codes from classes, or from numbers in the column's own unit. NaN is a gap."""
    values = layout.scales[column].codes if column in layout.scales else range(layout.fillable(column))
    return pd.Index(values, float).get_indexer(pd.Index(numbers, float))


def _read(layout: Layout, rows: pd.DataFrame, column: int) -> np.ndarray:
    return code_values(layout, column, layout.numbers(rows, column))


def _size(layout: Layout, column: int) -> int:
    if column in layout.scales:
        return len(layout.scales[column].codes)
    return layout.fillable(column) if layout.classes[column] else 0


def _find_allowed(counts: np.ndarray, fewest: int) -> np.ndarray | None:
    """Those that `fewest` people have, and each value's commonest. A value seen with no other goes with any."""
    by_first, by_second = counts.sum(1), counts.sum(0)
    allowed = (counts >= fewest) | (by_first == 0)[:, None] | (by_second == 0)
    allowed[np.arange(len(by_first)), counts.argmax(1)] = allowed[counts.argmax(0), np.arange(len(by_second))] = True
    expected = by_first @ ~allowed @ by_second / max(counts.sum(), 1)
    return allowed if expected >= FEWEST_EXPECTED and counts[~allowed].sum() <= MOST_EXCEPTIONS * expected else None
