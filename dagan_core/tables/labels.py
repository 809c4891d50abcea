"""The label's classes, in their own spelling and type; and refusing a label that has none to speak of."""

import re
from typing import Any

import numpy as np
import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import MARKERS, cell_text, exact_key, quote
from dagan_core.scoring.parsing.numerals import PLAIN
from dagan_core.scoring.schema import Column, Label
from dagan_core.tables.limits import MAX_CLASSES
from dagan_core.tables.untyped import is_untyped, typed_cell

# Up to this many distinct values, any label may be a set of classes.
_FEW_CLASSES = 20


def infer_label(column: Column, cells: pd.Series) -> Label:
    """The label of raw `cells`, which `column` describes as a category."""
    texts = [level for level in column.levels if level.lower() not in MARKERS]
    numeric = all(re.fullmatch(PLAIN, text) for text in texts)
    if not (numeric or all(exact_key(text) in ("true", "false") for text in texts)):
        texts = list(column.levels)
    label = Label(column.name, tuple(texts), column.markers)
    codes = label.encode(cells)
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    _refuse_unless_classes(column.name, texts, counts, numeric)
    return Label(column.name, tuple(sorted(_in_own_type(texts, cells, has_gaps=-1 in codes))), column.markers)


def _refuse_unless_classes(name: str, texts: list[str], counts: np.ndarray, numeric: bool) -> None:
    subject = f"the label {quote(name)}"
    if not texts:
        raise InputError(f"{subject} is empty in every row. The source needs labelled rows.")
    if len(texts) == 1:
        raise InputError(f"{subject} has only one class, {quote(texts[0])}. A classifier needs two or more.")
    many, seldom_repeats = len(texts) > _FEW_CLASSES, 2 * len(texts) > counts.sum()
    found = f"{len(texts):,} different values in {counts.sum():,} rows, such as {quote(texts[0])} and {quote(texts[1])}"
    if numeric:
        numbers = np.array(texts, dtype=float)
        fractional = (numbers % 1 != 0).any()
        scattered = np.ptp(numbers) > 2 * len(texts) and (counts == 1).mean() > 1 / 3
        if (many and (fractional or scattered or seldom_repeats)) or (fractional and seldom_repeats and len(texts) > 2):
            raise InputError(f"{subject} is continuous: it has {found}. DAGAN predicts classes; cut it into ranges.")
    if many and len(texts) > 0.9 * counts.sum():
        raise InputError(f"{subject} names rows rather than classes: it has {found}. Choose another column.")
    if len(texts) > MAX_CLASSES:
        raise InputError(f"{subject} has {found}, and the limit is {MAX_CLASSES:,} classes. Merge the rare ones.")


def _in_own_type(texts: list[str], cells: pd.Series, has_gaps: bool) -> list[Any]:
    originals = {cell_text(cell): cell for cell in reversed(cells.drop_duplicates().tolist())}
    classes = [originals.get(text, text) for text in texts]
    if is_untyped(cells):
        classes = [typed_cell(text) for text in texts]
    classes = [value.item() if isinstance(value, np.number | np.bool_) else value for value in classes]
    types = {type(value) for value in classes}
    if types <= {int, float}:
        # One gap turns a column of integers into floats.
        whole = all(value % 1 == 0 for value in classes) and (has_gaps or int in types)
        return [int(value) if whole else float(value) for value in classes]
    return classes if types == {bool} else texts
