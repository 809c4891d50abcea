"""The label's classes, in their own spelling and type; and refusing a label that has none to speak of."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import MARKERS, TRUTH, cell_text, count_texts, distinct, exact_key, is_band, quote
from dagan_core.scoring.parsing.numerals import PLAIN
from dagan_core.scoring.schema import Column, Label
from dagan_core.tables.category_columns import category_column, without_na_markers
from dagan_core.tables.limits import MAX_CLASSES
from dagan_core.tables.untyped import is_untyped, typed_cell

# Up to this many distinct values, any label may be a set of classes.
_FEW_CLASSES = 20
_NO_CLASS = {"NA", "N/A", "n/a", "?"}


def infer_label(draft: Column, cells: pd.Series, na_markers: set[str]) -> Label:
    """The label of raw `cells`. `na_markers` are what the table's other columns write for gaps."""
    column = category_column(draft, count_texts(cells))
    levels = without_na_markers(column, na_markers | _NO_CLASS).levels
    texts = [level for level in levels if level.lower() not in MARKERS]
    numeric = bool(texts) and all(re.fullmatch(PLAIN, text) for text in texts)
    named_nothing = [level for level in column.levels if level.lower() in ("null", "none")]
    if not (numeric or all(exact_key(text) in ("true", "false") for text in texts)):
        # `null` is a class, as in null and alternative, unless it is this table's word for a gap or answers yes or no.
        answers = len(texts) > 1 and all(text.lower() in TRUTH for text in texts)
        nulls = [] if answers else [level for level in named_nothing if level not in na_markers or len(texts) == 1]
        texts = [level for level in column.levels if level in levels or level in nulls]
    label = Label(column.name, tuple(texts), column.markers)
    codes = label.encode(cells)
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    _refuse_unless_classes(column.name, texts, counts, numeric)
    for level in named_nothing:
        if level not in texts:
            advice = "If it is a class, rename it. If it is a gap, name it in the setting missing."
            message = f"Rows whose label {quote(column.name)} is {quote(level)} count as unlabelled. {advice}"
            warnings.warn(message, stacklevel=3)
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
    held = distinct(cells)[1] if isinstance(cells.dtype, pd.CategoricalDtype) else cells.drop_duplicates()
    originals = {cell_text(cell): cell for cell in reversed(held.tolist())}
    classes = [originals.get(text, text) for text in texts]
    if is_untyped(cells):
        classes = [typed_cell(text) for text in texts]
    classes = [value.item() if isinstance(value, np.number | np.bool_) else value for value in classes]
    types = {type(value) for value in classes}
    if types <= {int, float}:
        # One gap turns a column of integers into floats.
        whole = all(value % 1 == 0 for value in classes) and (has_gaps or int in types)
        return [int(value) if whole else float(value) for value in classes]
    are_bands = types == {pd.Interval} and all(map(is_band, texts))
    return classes if types == {bool} or are_bands else texts
