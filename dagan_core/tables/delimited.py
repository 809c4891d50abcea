"""CSV and its kin, as frames of text. Arrow parses each block; Python's parser takes over where rows are uneven."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, TYPE_CHECKING

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dagan_core.scoring.errors import InputError
from dagan_core.tables.decimals import with_decimal_points
from dagan_core.tables.files import read_line
from dagan_core.tables.footer import without_footer
from dagan_core.tables.header import SAMPLE_ROWS, find_header
from dagan_core.tables.layout import find_separator, is_numeric, stray_value, without_empty_rows
from dagan_core.tables.limits import MAX_CELL_CHARACTERS
from dagan_core.tables.settings import TableSettings
from dagan_core.tables.untyped import mark_untyped

if TYPE_CHECKING:
    from _csv import Reader

_BLOCK_CHARACTERS = 2**23
# Fed to the parser after the last line. Only an open quote keeps it from coming back as a row of its own.
_END = "\ud800"


@dataclass(frozen=True)
class _Layout:
    separator: str
    spaced: bool
    width: int
    names: dict[int, str]
    header_lines: int
    from_spreadsheet: bool
    notes: str
    left_out: list[str]


def read_delimited(stream: IO[str], settings: TableSettings, left_out: list[str]) -> Iterator[pd.DataFrame]:
    """Frames of the file's cells as they are written, except that decimal commas become points; empty is missing.

    `left_out` gains a description of anything else in the file, such as a title.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    start = _read_block(stream)
    if start[:1_000].count("\0") > len(start[:1_000]) // 10:
        raise InputError(
            f"this is not {settings.encoding} text. If it is text, give its encoding in the setting encoding "
            "(perhaps utf-16); if not, give the file the suffix of its format."
        )
    lines = io.StringIO(start, newline="")
    layout = _find_layout(list(islice(lines, SAMPLE_ROWS + settings.header_row)), settings, left_out)
    lines.seek(0)
    body = start[sum(map(len, islice(lines, layout.header_lines))) :]
    del start, lines
    chunks = without_empty_rows(_parse_blocks(body, stream, layout), layout.from_spreadsheet)
    chunks = with_decimal_points(chunks, layout.separator, settings)
    yield from map(mark_untyped, without_footer(chunks, settings, left_out))


def _read_block(stream: IO[str]) -> str:
    return stream.read(_BLOCK_CHARACTERS) + read_line(stream)


def _find_layout(lines: list[str], settings: TableSettings, left_out: list[str]) -> _Layout:
    separator = find_separator(lines) if settings.separator == "auto" else settings.separator
    reader = _split(lines, separator, spaced=True)
    rows, ends = [], []
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error as error:
        raise _long_cell(ends[-1] + 1 if ends else 1) from error
    header = find_header(rows, settings, left_out)
    header_lines = ends[header.end - 1] if header.end else 0
    # Spaces belong to the separator if they follow it throughout the header, or throughout data that has quotes.
    tight = re.compile(rf"{re.escape(separator)}[^\s{re.escape(separator)}]")
    top, body = (
        re.sub('"[^"]*"', '"', part) for part in (lines[ends[header.start] - 1], "".join(lines[header_lines:]))
    )
    spaced = separator == " " or any(
        sign in part and not tight.search(part) for part, sign in ((top, f"{separator} "), (body, f'{separator} "'))
    )
    width = max(len(rows[header.start]), max(header.names) + 1)
    from_spreadsheet = header.start > 0 or separator == ";" or len(header.names) < width
    return _Layout(separator, spaced, width, header.names, header_lines, from_spreadsheet, settings.notes, left_out)


def _split(lines: Iterable[str], separator: str, spaced: bool) -> "Reader":
    if separator == " ":
        lines = (line.replace("\t", " ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=spaced)


def _parse_blocks(block: str, stream: IO[str], layout: _Layout) -> Iterator[pd.DataFrame]:
    lines_before = layout.header_lines
    while block := block or _read_block(stream):
        table = _parse_even(block, layout)
        if table is None:
            table, lines = _parse_uneven(block, stream, layout, lines_before)
        else:
            lines = block.count("\n") or block.count("\r")
        yield _without_headers(table).to_pandas()
        block, lines_before = "", lines_before + lines


def _without_headers(table: pa.Table) -> pa.Table:
    """Files that were joined end to end repeat their header."""
    repeats = pa.scalar(table.num_columns > 1)
    for name, cells in zip(table.column_names, table.columns, strict=True):
        repeats = pc.and_(repeats, pc.equal(cells, name).fill_null(False))
        if not pc.any(repeats).as_py():
            return table
    records = table.filter(pc.invert(repeats))
    # A column of ticked boxes holds its own name, so a row with every box ticked is a record.
    named = (pc.any(pc.equal(records[name], name)).as_py() for name in records.column_names)
    return records if any(found is False for found in named) else table


def _parse_even(block: str, layout: _Layout) -> pa.Table | None:
    """The block's table, if each row has the header's fields, is under a megabyte, and ends in the block."""
    if layout.spaced:
        return None
    fields = [str(position) for position in range(layout.width)]
    # Arrow's own copy: its threads would need Python to free one of Python's, and abort if Python is then exiting.
    data = pa.scalar(block, pa.large_string()).as_buffer()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=fields),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, newlines_in_values='"' in block),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(fields, pa.large_string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        return None
    unnamed = (table.column(position) for position in range(layout.width) if position not in layout.names)
    if any(column.null_count < len(table) for column in unnamed):
        return None
    # Arrow closes an open quote at the end of its input without a word.
    last = table.columns[-1][-1].as_py() if len(table) else None
    if last and block.endswith('"' + last.replace('"', '""')):
        return None
    return table.select(list(layout.names)).rename_columns(list(layout.names.values()))


def _parse_uneven(block: str, stream: IO[str], layout: _Layout, lines_before: int) -> tuple[pa.Table, int]:
    """The block's table and its number of lines, reading on from `stream` to finish the last row."""
    lines = io.StringIO(block, newline="").readlines()
    reader = _split(chain(lines, iter(lambda: read_line(stream), ""), [_END]), layout.separator, layout.spaced)
    unnamed = [position for position in range(layout.width) if position not in layout.names]
    rows: list[list[str]] = []
    # For each row with too few fields: its line, and how many it has.
    short: dict[int, tuple[int, int]] = {}
    while reader.line_num < len(lines):
        line = lines_before + reader.line_num + 1
        try:
            row = next(reader)
        except csv.Error as error:
            raise _long_cell(line) from error
        if row and row[-1].endswith(_END):
            raise InputError(f"line {line:,} opens a quote that is never closed. Close it, or double it.")
        if layout.separator == " " and row and not row[-1]:
            row.pop()
        if len(row) <= 1 and layout.width > 1 and (not row or not row[0].strip(" \t\x1a")):
            continue
        if layout.width > 1 and (row[0] == "#" if layout.separator == " " else len(row) == 1 and row[0][:2] == "# "):
            layout.left_out.append("comments")
            continue
        for position in chain(unnamed, range(layout.width, len(row))):
            if position < len(row) and row[position].strip():
                raise stray_value(f"line {line:,}", position, row[position], len(layout.names))
        if len(row) <= max(layout.names):
            if not row:
                continue
            if layout.separator == " ":
                raise InputError(
                    f"line {line:,} has {len(row)} of {len(layout.names)} fields, and between spaces there is no "
                    "telling which are missing. Write a marker such as NA in each gap."
                )
            short[len(rows)] = line, len(row)
            row += [""] * (layout.width - len(row))
        rows.append(row)
    # Some programs leave out empty fields at the end of each row. Short rows only at the file's end are something else.
    if short and min(short) == len(rows) - len(short):
        line, fields = short[min(short)]
        cut_off = len(short) == 1 and not block.endswith(("\n", "\r"))
        notes = fields == 1 and layout.width > 2 and len(short) < len(rows)
        if notes and layout.notes == "skip" and not is_numeric(rows[min(short)][0]):
            layout.left_out.append("notes under the table")
            del rows[min(short) :]
        elif cut_off or (notes and layout.notes != "records"):
            raise InputError(
                f"line {line:,} has {fields} of {len(layout.names)} fields. If the file was cut off, copy it again; "
                'if that line is a note under the table, give the setting notes = "skip".'
            )
    columns = {
        name: pa.array([row[position] or None for row in rows], pa.large_string())
        for position, name in layout.names.items()
    }
    return pa.table(columns), reader.line_num


def _long_cell(line: int) -> InputError:
    return InputError(
        f"line {line:,} starts a cell longer than the limit of {MAX_CELL_CHARACTERS:,} characters. "
        "Look for a quote that is never closed."
    )
