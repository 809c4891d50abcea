"""Where the table is on a sheet or in a text file: its separator, its header, and what around it is not data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import clevercsv
import numpy as np
import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import cell_text, quote
from dagan_core.scoring.parsing.column import Column
from dagan_core.scoring.parsing.headers import refuse_duplicates
from dagan_core.tables.limits import MAX_COLUMNS

SAMPLE_ROWS = 200
_FEWEST_LINES, _SAMPLE_CHARACTERS, _LONGEST_SAMPLED_LINE = 20, 20_000, 20_000
_SEPARATORS = "\t;|,"
# For a file of one column: a control character that no value holds.
_NO_SEPARATOR = "\x1f"
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal):?", re.IGNORECASE)
_NUMERIC = re.compile(r"\W{0,3}[0-9][0-9.,:/ -]*\W{0,2}")


def find_separator(lines: Sequence[str]) -> str:
    """The separator that makes the most consistent table of a file's first lines."""
    # Where every line has a semicolon, commas belong to the values, as decimal marks do.
    everywhere = all(";" in line for line in lines if line.strip())
    candidates = [separator for separator in _SEPARATORS if not (everywhere and separator == ",")]
    # CleverCSV takes seconds for a megabyte, and the start of a long line says enough.
    lines = [line if len(line) <= _LONGEST_SAMPLED_LINE else f"{line[:_LONGEST_SAMPLED_LINE]}\n" for line in lines]
    sample = "".join(lines[: max(_FEWEST_LINES, _SAMPLE_CHARACTERS // max(map(len, lines), default=1))])
    sample = sample.replace("\0", "")  # fixed-width exports pad with these, and CleverCSV refuses them
    dialect = clevercsv.Detector().detect(sample, delimiters=[*candidates, ""]) if sample.strip() else None
    return (dialect and dialect.delimiter) or _NO_SEPARATOR


def find_header(rows: Sequence[Sequence[Any]], header_row: int) -> int:
    """The index of the header among the first rows, past titles, notes and empty rows."""
    if header_row > len(rows):
        raise InputError(f"the setting header_row is {header_row}, but there are only {len(rows)} rows.")
    if header_row:
        return header_row - 1
    filled = [[text for text in map(cell_text, row) if text] for row in rows]
    numeric = [any(map(_NUMERIC.fullmatch, texts)) for texts in filled]
    comments = next((index for index, texts in enumerate(filled) if texts and not texts[0].startswith("# ")), 0)
    # Straight above the numbers, "# of visits,age" is the header.
    if any(numeric[comments:]) and not numeric[comments]:
        filled[:comments] = [[]] * comments
    width = max(map(len, filled), default=0)
    if not width:
        raise InputError("the file is empty.")
    widest = next(index for index, texts in enumerate(filled) if len(texts) == width)
    names_follow = not numeric[widest] and len(set(filled[widest])) == width
    for index, texts in enumerate(filled[:widest]):
        if not texts or (len(texts) == 1 and (width > 2 or cell_text(rows[index][0]))):
            continue
        set_apart = not all(filled[index:widest])
        too_short = 2 * len(texts) <= width or (len(texts) == 2 < width and cell_text(rows[index][0]) and any(numeric))
        if not (names_follow and (too_short or (set_apart and len(texts) < width - 1))):
            return index
    return widest


def name_columns(header: Sequence[Any], rows: Sequence[Sequence[Any]]) -> dict[int, str]:
    """The name of each position that is part of the table, given the header and the first rows under it.

    A column without a name is kept, as pandas would name it, if it holds something and lies before a named one.
    """
    named = [position for position, cell in enumerate(header) if cell_text(cell)]
    if not named:
        raise InputError("the header row is empty.")
    refuse_width(len(named))
    positions = [p for p in range(named[-1] + 1) if cell_text(header[p]) or _holds_something(rows, p)]
    names = {position: cell_text(header[position]) or f"Unnamed: {position}" for position in positions}
    refuse_duplicates(list(names.values()))
    return names


def _holds_something(rows: Sequence[Sequence[Any]], position: int) -> bool:
    return any(len(row) > position and cell_text(row[position]) for row in rows)


def refuse_width(columns: int) -> None:
    """Refuse more columns than the limit."""
    if columns > MAX_COLUMNS:
        raise InputError(f"the table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


def stray_value(place: str, position: int, cell: Any, columns: int) -> InputError:
    """The refusal of a value under no name."""
    return InputError(
        f"{place} has too many fields: {quote(cell)} is in column {position + 1}, and the header names {columns}. "
        "Name that column, or put quotes around a value that holds the separator."
    )


def without_empty_rows(chunks: Iterable[pd.DataFrame], from_spreadsheet: bool) -> Iterator[pd.DataFrame]:
    """Drop rows that are only spacing: all empty rows from a spreadsheet, else a run of them at the end.

    A program writes an empty row for a record whose every value is missing, and that record must get its answer.
    """
    held, any_filled = 0, False
    chunk = pd.DataFrame()
    for chunk in chunks:
        filled = np.flatnonzero(chunk.notna().any(axis=1))
        if not len(filled):
            held += len(chunk)
            continue
        if from_spreadsheet:
            yield chunk if len(filled) == len(chunk) else chunk.iloc[filled]
        else:
            yield from _empty_rows(chunk, held)
            yield chunk.iloc[: filled[-1] + 1]
        held, any_filled = len(chunk) - filled[-1] - 1, True
    if not any_filled or (held == 1 and not from_spreadsheet):
        yield from _empty_rows(chunk, held)


def without_totals(chunks: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Drop a last row that is called a total and adds up a column."""
    held = None
    for chunk in chunks:
        if held is not None:
            yield held
        held = chunk
    if held is not None:
        yield held.iloc[:-1] if _ends_in_totals(held) else held


def _ends_in_totals(chunk: pd.DataFrame) -> bool:
    texts = [cell_text(cell) or "" for cell in chunk.iloc[-1]]
    called = next((position for position, text in enumerate(texts) if _TOTAL.fullmatch(text)), None)
    if called is None or len(chunk) < 3 or chunk.iloc[:-1, called].eq(texts[called]).any():
        return False
    columns = (Column("", "number").read(cells).values for _, cells in chunk.items())
    # Not an exact sum, since earlier chunks may have added to it.
    return any(numbers[-1] >= 0.999 * np.nansum(numbers[:-1]) > 0 for numbers in columns)


def _empty_rows(like: pd.DataFrame, count: int) -> Iterator[pd.DataFrame]:
    for start in range(0, count, 10_000):
        yield like.iloc[:0].reindex(range(min(10_000, count - start)))
