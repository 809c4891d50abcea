"""Writing a workbook in which text stays text: nothing that a user typed can become a formula."""

import datetime as dt
import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import IO, Any

import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import cell_text, quote
from dagan_core.tables.untyped import is_untyped, typed_cell

# Excel's own limits.
_MAX_ROWS = 1_048_575
_MAX_CHARACTERS = 32_767
_MAX_EXACT = 10**15
# Excel has no dates before 1900, and takes that year for a leap year.
_FIRST_DAY, _LAST_DAY = (1900, 3, 1), (9999, 12, 31)
# What a workbook must hold as `_xHHHH_`: characters that XML forbids or alters, and text that looks like that escape.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})|^\s(?=\s*$)")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def write_xlsx(chunks: Iterable[pd.DataFrame], stream: IO[bytes], name: str, title: str) -> None:
    """Write one sheet called `title`, row by row. `name` is the file's, for messages."""
    # Imported here because it takes a quarter of a second, which other formats need not pay.
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet(title)

    def as_cell(value: Any) -> Any:
        if isinstance(value, str):
            text, kind = _escaped(value, name), "s"
        elif isinstance(value, float) and float(f"{value:.16g}") != value:
            # openpyxl would write 16 digits, and some floats need 17.
            text, kind = repr(value), "n"
        else:
            return value
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = kind
        return cell

    rows = 0
    try:
        for chunk in chunks:
            if not rows:
                sheet.append([as_cell(str(column)) for column in chunk.columns])
            rows += len(chunk)
            if rows > _MAX_ROWS:
                raise InputError(f"{name}: a workbook holds {_MAX_ROWS:,} rows at most. Write CSV or Parquet.")
            for row in zip(*(_values(cells, is_untyped(chunk)) for _, cells in chunk.items()), strict=True):
                sheet.append([as_cell(value) for value in row])
    finally:
        # Saving is also what closes and removes the sheet's temporary file.
        workbook.save(stream)


def _escaped(text: str, name: str) -> str:
    if _SURROGATE.search(text):
        raise InputError(f"{name}: {quote(text)} holds half of a surrogate pair, which is not text. Correct it.")
    text = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(text) > _MAX_CHARACTERS:
        raise InputError(f"{name}: a workbook's cell holds {_MAX_CHARACTERS:,} characters at most. Write CSV.")
    return text


def _values(cells: pd.Series, untyped: bool) -> list[Any]:
    values = cells.tolist()
    # Beside 007, a 120 is a code too.
    if untyped and isinstance(cells.dtype, pd.StringDtype) and not cells.str.fullmatch("0[0-9]+").any():
        values = [_typed(value) if isinstance(value, str) else value for value in values]
    return [_value(value) for value in values]


def _typed(text: str) -> Any:
    value = typed_cell(text)
    return Decimal(text) if isinstance(value, float) else value


def _value(value: Any) -> Any:
    """The value if a workbook has a type that holds it exactly, or else its text."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Decimal):
        if not value.is_finite():
            return None
        return float(value) if abs(value) < _MAX_EXACT and Decimal(repr(float(value))) == value else str(value)
    if isinstance(value, str) or (isinstance(value, int) and abs(value) < _MAX_EXACT):
        return value
    return value if value is not pd.NaT and _is_plain_time(value) else cell_text(value)


def _is_plain_time(value: Any) -> bool:
    """Whether this is a date or a time that a workbook holds: without a zone, in whole milliseconds, not too early."""
    if not isinstance(value, dt.date | dt.time) or getattr(value, "tzinfo", None):
        return False
    if getattr(value, "microsecond", 0) % 1_000 or getattr(value, "nanosecond", 0):
        return False
    return isinstance(value, dt.time) or _FIRST_DAY <= (value.year, value.month, value.day) <= _LAST_DAY
