"""A category's levels: which texts are values, and which values may be stored."""

import math
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from dagan_core.scoring.parsing.cells import MARKERS, PROGRAM_MARKERS, exact_key, is_band
from dagan_core.scoring.privacy import fewest_people, once_per_person
from dagan_core.scoring.schema import Column

_SHORT_CODE = re.compile(r"[A-Z]{2,5}")
# Among words these are gaps, whatever the table writes among its numbers. `NA` and `None` may be values.
_NEVER_WORDS = frozenset({"?", "n/a", "n.a.", "n.a", "null", "(null)", "(blank)", "#n/a", "#na", "<na>"})


def category_column(draft: Column, counts: pd.Series, among_numbers: bool = False) -> Column:
    """A category whose levels are each value's commonest spelling. `counts` says how often each text occurs."""
    column = replace(draft, kind="category")
    totals: Counter[str] = Counter()
    spelled: dict[str, str] = {}
    for text, count in zip(counts.index.tolist(), counts.tolist(), strict=True):
        if not (column.is_gap(text) if among_numbers else text in PROGRAM_MARKERS or column.is_own_marker(text)):
            key = exact_key(text)
            totals[spelled.setdefault(key, key if among_numbers else text)] += count
    levels = tuple(text for text, _ in totals.most_common())
    return replace(column, levels=levels, bands=any(map(is_band, levels[:2])))


def without_na_markers(column: Column, na_markers: set[str]) -> Column:
    """Drop levels that stand for gaps. `na_markers` are those that the same table writes among its numbers."""
    values = [level for level in column.levels if level.lower() not in MARKERS]
    if len(values) == len(column.levels):
        return column
    suspects = set(column.levels).difference(values)
    gaps = {level for level in suspects if (level in na_markers or not values) and level.lower() not in ("none", "nil")}
    # Beside `+` or `!`, a dash or a question mark is one more sign.
    if all(re.search(r"[^\W_]", value) for value in values):
        gaps |= {level for level in suspects if level.lower() in _NEVER_WORDS}
        if len(values) > 1 and not any(value.endswith("+") for value in values):
            gaps |= {level for level in suspects if not re.search(r"\w", level)}
    else:
        gaps |= {level for level in suspects if level.lower() in _NEVER_WORDS - {"?"}}
    if 2 * sum(bool(_SHORT_CODE.fullmatch(value)) for value in values) > len(values):
        gaps.discard("NA")
    return replace(column, levels=tuple(level for level in column.levels if level not in gaps))


def without_rare_levels(column: Column, cells: pd.Series, people: np.ndarray | None) -> Column:
    """Drop levels that few people have, which may be their names. `people` (rows,) numbers them; None is one a row."""
    codes = column.read(cells).values
    counts = np.bincount(once_per_person(codes, people) + 1, minlength=len(column.levels) + 1)[1:]
    enough = fewest_people(len(cells) if people is None else len(pd.unique(people)))
    # Unlisted, `NA` and `None` would turn from values into gaps. They name nobody.
    listed = (counts >= enough) | np.array([level.lower() in MARKERS for level in column.levels], dtype=bool)
    if listed.all():
        return column
    rare_share = math.ceil(100 * (~listed[codes[codes >= 0]]).mean()) / 100
    levels = tuple(level for level, kept in zip(column.levels, listed, strict=True) if kept)
    return replace(column, levels=levels, rare_share=rare_share)
