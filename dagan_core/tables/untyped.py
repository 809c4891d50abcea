"""Tables read from CSV hold only text, so `7` there may be a number, whereas `"7"` in Parquet is known not to be."""

import re

import pandas as pd

_FLAG = "dagan_untyped"
# Only spellings that survive as numbers: not 007, nor more digits than a spreadsheet keeps.
INTEGER = r"0|-?[1-9][0-9]{0,14}"
FRACTION = r"-?(0|[1-9][0-9]{0,14})\.[0-9]+([eE][+-]?[0-9]{1,2})?"


def mark_untyped(frame: pd.DataFrame) -> pd.DataFrame:
    """Record that the frame's text came from a format without types. pandas carries the mark along."""
    frame.attrs[_FLAG] = True
    return frame


def is_untyped(cells: pd.DataFrame | pd.Series) -> bool:
    """Whether the cells came from a format without types."""
    return bool(cells.attrs.get(_FLAG))


def typed_cell(text: str) -> str | int | float | bool:
    """The number or boolean that `text` plainly is, or else the text."""
    if re.fullmatch(INTEGER, text):
        return int(text)
    if re.fullmatch(FRACTION, text):
        return float(text)
    return {"True": True, "False": False}.get(text, text)
