"""Writing a workbook in which text stays text: nothing that a user typed can become a formula."""

import datetime as dt
import math
from collections.abc import Iterable
from decimal import Decimal
from typing import IO, Any

import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import cell_text
from dagan_core.tables.untyped import is_untyped, typed_cell

# Excel's own limits.
_MAX_ROWS = 1_048_575
_MAX_CHARACTERS = 32_767
_MAX_EXACT = 10**15


def write_xlsx(chunks: Iterable[pd.DataFrame], stream: IO[bytes], name: str) -> None:
    """Write one sheet, row by row. `name` is the file's, for messages."""
    # Imported here because it takes a quarter of a second, which other formats need not pay.
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("table")

    def as_text(text: str) -> Any:
        if len(text) > _MAX_CHARACTERS:
            raise InputError(f"{name}: a workbook's cell holds {_MAX_CHARACTERS:,} characters at most. Write CSV.")
        # A workbook's own escape for characters that XML cannot hold.
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
        cell.data_type = "s"
        return cell

    rows = 0
    try:
        for chunk in chunks:
            if not rows:
                sheet.append([as_text(str(column)) for column in chunk.columns])
            rows += len(chunk)
            if rows > _MAX_ROWS:
                raise InputError(f"{name}: a workbook holds {_MAX_ROWS:,} rows at most. Write CSV or Parquet.")
            for row in zip(*(_values(cells, is_untyped(chunk)) for _, cells in chunk.items()), strict=True):
                sheet.append([as_text(value) if isinstance(value, str) else value for value in row])
    finally:
        # Saving is also what closes and removes the sheet's temporary file.
        workbook.save(stream)


def _values(cells: pd.Series, untyped: bool) -> list[Any]:
    values = cells.tolist()
    # Beside 007, a 120 is a code too.
    if untyped and isinstance(cells.dtype, pd.StringDtype) and not cells.str.fullmatch("0[0-9]+").any():
        values = [typed_cell(value) if isinstance(value, str) else value for value in values]
    return [_value(value) for value in values]


def _value(value: Any) -> Any:
    """The value if a workbook has a type that holds it exactly, or else its text."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | Decimal) or (isinstance(value, int) and abs(value) < _MAX_EXACT):
        return value
    if isinstance(value, dt.date | dt.time) and value is not pd.NaT and not getattr(value, "tzinfo", None):
        return value
    return cell_text(value)
