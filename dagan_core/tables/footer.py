"""What lies under a table on a sheet or in a text file, and is not a record: notes, and a row of totals."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import MARKERS, cell_text, quote
from dagan_core.scoring.parsing.column import Column
from dagan_core.tables.file_settings import FileSettings
from dagan_core.tables.layout import is_numeric

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal):?", re.IGNORECASE)
_CAPTION = re.compile(r"(data )?(sources?|(foot)?notes?|legend|quelle|fuente|stand)\s*:", re.IGNORECASE)
# Free text may begin like this too: "Printed shirt", "#monday".
_LIKELY_NOTE = re.compile(
    r"[*†‡©#]+ ?[^\W\d]|page \d|\(?\d+ (rows?|records?)\b|(sources?|notes?)$"
    r"|(exported|generated|printed|downloaded|last updated|copyright|confidential|end of)\b",
    re.IGNORECASE,
)
_MOST_NOTES, _MOST_CELLS_IN_NOTE = 50, 3
_SAMPLE_ROWS, _FEWEST_VALUES = 200, 5
_MOST_WORDS_IN_NAME = 3


def without_footer(
    chunks: Iterable[pd.DataFrame], settings: FileSettings, left_out: list[str]
) -> Iterator[pd.DataFrame]:
    """Drop a last row of totals, and refuse or drop notes. `left_out` gains a description of what is dropped."""
    last = None
    for chunk in chunks:
        if last is not None:
            yield last
        last = chunk
    if last is None:
        return
    if settings.notes != "records" and (note := _first_note(last)):
        if settings.notes == "auto":
            raise InputError(
                f"{quote(note[1])}, at its end, looks like a note under the table. "
                'Give the setting notes: "skip" to leave such rows out, or "records".'
            )
        left_out.append("notes under the table")
        last = last.iloc[: note[0]]
        while len(last) and last.iloc[-1].isna().all():
            last = last.iloc[:-1]
        # In a workbook, a note makes a column of numbers one of objects.
        last = last.infer_objects()
    if _ends_in_totals(last):
        left_out.append("a row of totals")
        last = last.iloc[:-1]
    yield last


def _first_note(chunk: pd.DataFrame) -> tuple[int, str] | None:
    """The position and text of the first note among the last rows that are mostly empty.

    A record may have gaps in all columns but one too, so a note must also be unlike the column that it stands in.
    """
    filled = chunk.iloc[-_MOST_NOTES:].notna().to_numpy()
    counts = filled.sum(axis=1)
    records = np.flatnonzero(counts > min(chunk.shape[1] - 1, _MOST_CELLS_IN_NOTE))
    for row in range(records[-1] + 1 if len(records) else 0, len(counts)):
        position, column = len(chunk) - len(counts) + row, int(filled[row].argmax())
        *above, text = map(cell_text, chunk.iloc[max(position - _SAMPLE_ROWS, 0) : position + 1, column].tolist())
        values = [value for value in above if value and value.lower() not in MARKERS]
        if text and values and _is_note(text, values, alone=counts[row] == 1 and column == 0):
            return position, text
    return None


def _is_note(text: str, values: list[str], alone: bool) -> bool:
    """Whether a row's first text is unlike the values above it. It is `alone` if it is all that the row has."""
    if text in values or text.lower() in MARKERS or is_numeric(text) or _TOTAL.fullmatch(text):
        return False
    words = max(len(value.split()) for value in values)
    patterns = [_CAPTION] if words > _MOST_WORDS_IN_NAME else [_CAPTION, _LIKELY_NOTE]
    if any(pattern.match(text) and not any(map(pattern.match, values)) for pattern in patterns):
        return True
    far_longer = len(values) >= _FEWEST_VALUES and len(text.split()) > 1 + 2 * words
    return alone and (far_longer or all(map(is_numeric, values)))


def _ends_in_totals(chunk: pd.DataFrame) -> bool:
    """Whether the last row is called a total and adds up a column."""
    if len(chunk) < 3:
        return False
    texts = [cell_text(cell) or "" for cell in chunk.iloc[-1]]
    called = next((position for position, text in enumerate(texts) if _TOTAL.fullmatch(text)), None)
    if called is None or chunk.iloc[:-1, called].eq(texts[called]).any():
        return False
    columns = (Column("", "number").read(cells).values for _, cells in chunk.items())
    # Not an exact sum, since earlier chunks may have added to it.
    return any(numbers[-1] >= 0.999 * np.nansum(numbers[:-1]) > 0 for numbers in columns)
