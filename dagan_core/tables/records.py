"""Formats whose cells each have a type of their own: workbooks and JSON."""

import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import IO, Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import cell_text, quote
from dagan_core.scoring.parsing.headers import list_names
from dagan_core.tables.decimals import with_decimal_points
from dagan_core.tables.files import read_line, refuse_expansion
from dagan_core.tables.layout import (
    SAMPLE_ROWS,
    find_header,
    name_columns,
    refuse_width,
    stray_value,
    without_empty_rows,
)
from dagan_core.tables.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS
from dagan_core.tables.settings import TableSettings

_CHUNK_CELLS = 500_000


def read_workbook(stream: IO[bytes], settings: TableSettings) -> Iterator[pd.DataFrame]:
    """The one table of a workbook, or that of the configured sheet."""
    _refuse_large_workbook(stream)
    stream.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        rows = _choose_sheet(workbook, settings.sheet).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"this is not a whole workbook ({error}). Copy or save it again.") from error
    index = find_header(rows[: SAMPLE_ROWS + settings.header_row], settings.header_row)
    body = rows[index + 1 :]
    names = name_columns(rows[index], body)
    columns = {}
    for position, cells in enumerate(zip(*body, strict=True)):
        if position in names:
            # A workbook keeps every number as a float.
            columns[names[position]] = _column(
                [None if cell == "" else int(cell) if _is_whole(cell) else cell for cell in cells]
            )
        elif stray := next(((row, cell) for row, cell in enumerate(cells, index + 2) if cell_text(cell)), None):
            raise stray_value(f"row {stray[0]:,} of the sheet", position, stray[1], len(names))
    yield from with_decimal_points(without_empty_rows([pd.DataFrame(columns)], from_spreadsheet=True), ",", settings)


def _is_whole(cell: Any) -> bool:
    return isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53


def _refuse_large_workbook(stream: IO[bytes]) -> None:
    if not zipfile.is_zipfile(stream):
        return
    with zipfile.ZipFile(stream) as archive:
        parts = archive.infolist()
        unpacked = sum(part.file_size for part in parts)
        refuse_expansion(sum(part.compress_size for part in parts), unpacked)
        if unpacked > MAX_WORKBOOK_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_WORKBOOK_BYTES >> 30} GiB. Save it as CSV.")
        for part in (part for part in parts if part.filename.startswith("xl/worksheets/")):
            with archive.open(part) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)([0-9]+)"', sheet.read(4_096))
            # The whole rectangle is held in memory, however few of its cells are filled.
            width = sum(26**place * (letter - 64) for place, letter in enumerate(corner[1][::-1])) if corner else 0
            if corner and width * int(corner[2]) > MAX_WORKBOOK_CELLS:
                raise InputError(
                    f"a sheet reaches cell {(corner[1] + corner[2]).decode()}, and the limit is "
                    f"{MAX_WORKBOOK_CELLS:,} cells. Delete the unused rows and columns, or save it as CSV."
                )


def _choose_sheet(workbook: CalamineWorkbook, wanted: str) -> CalamineSheet:
    load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    if wanted in workbook.sheet_names:
        return load(wanted)
    sheets = [
        load(sheet.name)
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    largest = max((sheet.height * sheet.width for sheet in sheets), default=0)
    if not largest:
        raise InputError("the workbook is empty.")
    # Much smaller sheets, and those of one column, are covers, notes and lists of codes.
    tables = [sheet for sheet in sheets if 4 * sheet.height * sheet.width > largest]
    tables = [sheet for sheet in tables if sheet.width > 1] or tables
    if wanted and len(sheets) > 1:
        raise InputError(f"there is no sheet {quote(wanted)}. The workbook has {list_names(workbook.sheet_names)}.")
    if len(tables) > 1:
        found = list_names([sheet.name for sheet in tables])
        raise InputError(f"the workbook has several tables: {found}. Name one in the setting sheet.")
    return tables[0]


def read_json(stream: IO[str]) -> Iterator[pd.DataFrame]:
    """A list of objects, or one object a line. A chunk has the keys that its own objects have."""
    listed = stream.read(1_000).lstrip().startswith("[")
    stream.seek(0)
    if listed:
        return _frames((f"item {number:,}", item) for number, item in enumerate(_parse_json(stream.read(), 1), 1))
    lines = enumerate(iter(partial(read_line, stream), ""), 1)
    return _frames((f"line {number:,}", _parse_json(line, number)) for number, line in lines if line.strip())


def _parse_json(text: str, line: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {line + error.lineno - 1:,} is not whole JSON ({error.msg}, at character {error.colno:,}). "
            "Expected one object a line, or a list of objects."
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"line {line:,} cannot be read: {error}.") from error


def _frames(items: Iterable[tuple[str, Any]]) -> Iterator[pd.DataFrame]:
    def objects() -> Iterator[dict[str, Any]]:
        for place, item in items:
            if not isinstance(item, dict) or (item and all(isinstance(cell, dict | list) for cell in item.values())):
                raise InputError(
                    f"{place} is {quote(item)}. Expected an object that holds one row (in pandas, orient=records)."
                )
            yield item

    records = objects()
    for first in records:
        chunk = [first, *islice(records, _CHUNK_CELLS // max(len(first), 10))]
        keys = dict.fromkeys(key for record in chunk for key in record)
        refuse_width(len(keys))
        columns = {key: _column([record.get(key) for record in chunk]) for key in keys}
        yield pd.DataFrame(columns, index=range(len(chunk)))


def _column(cells: Sequence[Any]) -> pd.Series:
    """Cells in the one dtype that holds them all unchanged, or else as objects."""
    series = pd.Series(cells, dtype=object)
    held = pd.api.types.infer_dtype(series)
    gaps = series.isna().any()
    if held == "date" and any(hasattr(cell, "hour") for cell in cells):
        held = "datetime"
    dtypes = {
        "string": "str",
        "integer": "Int64" if gaps else "int64",
        "boolean": "boolean" if gaps else "bool",
        "datetime": "datetime64[us]",
        **dict.fromkeys(("floating", "mixed-integer-float", "integer-na", "empty"), "float64"),
    }
    try:
        return series.astype(dtypes.get(held, object))
    except (OverflowError, TypeError):
        return series
