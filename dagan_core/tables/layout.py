"""How a table lies in a text file or on a sheet: its separator, its width, and the rows that are only spacing."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import clevercsv
import numpy as np
import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote
from dagan_core.tables.limits import MAX_COLUMNS

_FEWEST_LINES, _SAMPLE_CHARACTERS, _LONGEST_SAMPLED_LINE = 20, 20_000, 20_000
_SEPARATORS = "\t;|,"
# For a file of one column: a control character that no value holds.
_NO_SEPARATOR = "\x1f"
_NUMERIC = re.compile(r"\W{0,3}[0-9][0-9.,:/ -]*([eE][+-]?[0-9]+|T[0-9][0-9:.+-]*Z?)?\W{0,2}")


def is_numeric(text: str) -> bool:
    """Whether a cell looks like a number, a date or a time, and not like a name."""
    return bool(_NUMERIC.fullmatch(text))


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
    return (dialect and dialect.delimiter) or (" " if _is_spaced(sample) else _NO_SEPARATOR)


def _is_spaced(sample: str) -> bool:
    """Whether spaces split most lines into as many fields, some of them numbers. Words of a phrase are not fields."""
    rows = [line.split() for line in re.sub('"[^"\n]*"', "quoted", sample).splitlines() if line.strip()]
    width = max(map(len, rows[len(rows) // 2 :]), default=0)
    records = [row for row in rows if len(row) == width and any(map(is_numeric, row))]
    # One name over "120 mmHg" or "2024-01-31 10:30" heads one column.
    return width > 1 and 2 * len(records) >= len(rows) and (width > 3 or len(rows[0]) == width)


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


def _empty_rows(like: pd.DataFrame, count: int) -> Iterator[pd.DataFrame]:
    for start in range(0, count, 10_000):
        yield like.iloc[:0].reindex(range(min(10_000, count - start)))
