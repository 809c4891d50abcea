"""The cells of an identifier, in one spelling whatever the file's format."""

import re

import numpy as np
import pandas as pd

from .cells import cell_text, distinct, exact_key
from .column import Column

_PLAIN = "[1-9][0-9]*|[0-9]*[A-Za-z][A-Za-z_-]*[0-9][0-9A-Za-z_-]*|[0-9]+[A-Za-z_-][0-9A-Za-z_-]*"
_PADDED = re.compile(r"0+(?=[0-9]+$)")


def read_keys(column: Column, cells: pd.Series) -> pd.Series:
    """(rows,) texts that are equal for 7, 7.0, `" 7"` and `"007"`, on the index of `cells`. Gaps stay gaps."""
    codes, values = distinct(cells)
    keys = pd.array(np.full(len(values), None), dtype="str")
    plain = np.zeros(len(values), dtype=bool)
    # Most keys are their own text, which spares a loop over a million of them.
    if not column.markers and (values.dtype.kind in "iu" or isinstance(values.dtype, pd.StringDtype)):
        keys = values.astype("str").array.copy()
        plain = pd.Series(keys).str.fullmatch(_PLAIN).to_numpy()
    texts = map(cell_text, values[~plain].tolist())
    keys[~plain] = pd.array([None if text is None or column.is_gap(text) else _key(text) for text in texts], "str")
    return pd.Series(keys.take(codes.astype(np.intp), allow_fill=True), index=cells.index, name=column.name)


def number_keys(keys: pd.Series) -> np.ndarray:
    """(rows,) a number for each key. Each row without one gets a number of its own."""
    codes = pd.factorize(keys)[0]
    return np.where(codes >= 0, codes, len(codes) + np.arange(len(codes)))


def _key(text: str) -> str:
    if "@" in text:
        # Letter case tells other codes apart, but not email addresses.
        return text.casefold()
    key = exact_key(text)
    return key[zeros.end() :] if (zeros := _PADDED.match(key)) else key
