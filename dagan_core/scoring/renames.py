"""Telling a renamed column from an absent one. Read as all gaps, it would spoil every answer in silence."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache

import numpy as np
import pandas as pd

from .parsing.cells import TRUTH
from .parsing.column import Column
from .parsing.headers import words

# Bounds on the work for a wide or long table. One renamed column is enough to refuse it.
_MOST_NAMES, _MOST_ROWS = 100, 1_000
# With fewer values, only names are evidence.
_FEWEST_VALUES = 20
# A name that gains one of these words speaks of the column, and is not the column.
_ABOUT = frozenset(
    {"missing", "flag", "filled", "imputed", "measured", "known", "is", "has", "unit", "units", "note", "notes"}
    | {"source", "method", "comment", "group", "band", "date", "id", "dagan", "proba", "prediction"}
)


def find_renames(
    absent: Sequence[Column], frame: pd.DataFrame, positions: dict[str, int], header: Sequence[str]
) -> dict[str, str]:
    """For each `absent` feature that `frame` plainly has under another name, that name.

    `positions` says where the frame has the source's other columns, and `header` is the source's.
    """
    names, taken = [str(name) for name in frame.columns], set(positions.values())
    unknown = [position for position in range(len(names)) if position not in taken][:_MOST_NAMES]
    if not unknown:
        return {}
    # A label may stand anywhere, so places are counted without it.
    known = set(header)
    others = {position for name, position in positions.items() if name not in known}
    places = [position for position in range(len(names)) if position not in others]
    in_order = all(positions.get(name, place) == place for name, place in zip(header, places, strict=False))
    in_place = dict(zip(header, places, strict=False)) if in_order else {}

    renames: dict[str, str] = {}
    for column in absent[:_MOST_NAMES]:
        for position in unknown:
            named_alike = _are_alike(column.name, names[position])
            if named_alike or in_place.get(column.name) == position:
                cells = frame.iloc[:: len(frame) // _MOST_ROWS + 1, position]
                if _could_be(column, cells) if named_alike else _must_be(column, cells):
                    renames[column.name] = names[position]
                    unknown.remove(position)
                    break
    return renames


@lru_cache(maxsize=_MOST_NAMES**2)
def _are_alike(name: str, other: str) -> bool:
    """Whether one name is the other with words added, shortened or moved, or with a slip in its spelling."""
    short, long = sorted(
        (words(name).split(), words(other).split()), key=lambda parts: (len(parts), len("".join(parts)))
    )
    if not short or _ABOUT & (set(short) ^ set(long)):
        return False
    if all(any(_is_short_for(word, whole) or _is_short_for(whole, word) for whole in long) for word in short):
        return len(short) == len(long) or not "".join(short).isdigit()
    if len(long) > 1 and short == ["".join(word[0] for word in long)]:
        return True
    # `lab 1` is not `lab 2`, nor `min temp` `max temp`.
    first, second = "".join(short), "".join(long)
    same_digits = [*filter(str.isdigit, first)] == [*filter(str.isdigit, second)]
    return same_digits and first[0] == second[0] and SequenceMatcher(None, first, second).ratio() > 0.82


def _is_short_for(word: str, whole: str) -> bool:
    return word == whole or (len(word) >= 3 and word.isalpha() and whole.startswith(word))


def _could_be(column: Column, cells: pd.Series) -> bool:
    values, unreadable, _ = column.read(cells)
    if column.kind == "category" and column.levels:
        codes = values[values >= 0]
        return bool(2 * (codes < len(column.levels)).sum() >= (1 - column.rare_share) * len(codes))
    return bool(2 * unreadable.sum() <= len(cells))


def _must_be(column: Column, cells: pd.Series) -> bool:
    """Whether the cells are so like the source's that, standing in the column's place, they are the column."""
    values, unreadable, _ = column.read(cells)
    if unreadable.any():
        return False
    if column.kind == "category":
        codes = values[values >= 0]
        listed = codes[codes < len(column.levels)]
        telling = any(level.lower() not in TRUTH for level in column.levels) and len(np.unique(listed)) > 1
        return telling and len(listed) >= max(_FEWEST_VALUES, (0.9 - column.rare_share) * len(codes))
    if column.kind != "number" or column.binary:
        return False
    numbers = values[~np.isnan(values)]
    if len(numbers) < _FEWEST_VALUES or column.integer != (numbers % 1 == 0).all():
        return False
    return column.spread.resembles(numbers)
