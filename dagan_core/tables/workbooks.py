"""Reading workbooks: which sheets hold tables, and the table on a sheet."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import cell_text, quote
from dagan_core.scoring.parsing.headers import header_key, list_names
from dagan_core.tables.batches import name_passed_over
from dagan_core.tables.decimals import with_decimal_points
from dagan_core.tables.files import prefix_errors, refuse_expansion
from dagan_core.tables.footer import without_footer
from dagan_core.tables.header import SAMPLE_ROWS, find_header, find_names
from dagan_core.tables.layout import stray_value, without_empty_rows
from dagan_core.tables.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS
from dagan_core.tables.records import as_column, plain_cell
from dagan_core.tables.settings import TableSettings

ALL_SHEETS = "*"


def read_workbook(stream: IO[bytes], location: str, settings: TableSettings) -> Iterator[pd.DataFrame]:
    """The one table of a workbook, or those of the configured sheets."""
    try:
        sheets = _choose_sheets(open_workbook(stream), location, settings.sheet)
    except CalamineError as error:
        raise InputError(f"this is not a whole workbook ({error}). Copy or save it again.") from error
    if len(sheets) == 1:
        yield from read_sheet(sheets[0], settings, left_out=[])
        return
    for sheet in sheets:
        with prefix_errors(f"sheet {quote(sheet.name)}"):
            yield from read_sheet(sheet, settings, left_out=[])


def open_workbook(stream: IO[bytes]) -> CalamineWorkbook:
    """The workbook, unless it is past a limit."""
    _refuse_large_workbook(stream)
    stream.seek(0)
    return CalamineWorkbook.from_filelike(stream)


def read_sheet(sheet: CalamineSheet, settings: TableSettings, left_out: list[str]) -> Iterator[pd.DataFrame]:
    """The sheet's table. `left_out` gains a description of anything else on it."""
    rows = sheet.to_python(skip_empty_area=False)
    header = find_header(rows, settings, left_out)
    columns = {}
    for position, cells in enumerate(zip(*rows[header.end :], strict=True)):
        if position in header.names:
            columns[header.names[position]] = as_column([plain_cell(cell) for cell in cells])
        elif stray := next(((row, cell) for row, cell in enumerate(cells, header.end + 1) if cell_text(cell)), None):
            raise stray_value(f"row {stray[0]:,} of the sheet", position, stray[1], len(header.names))
    chunks = with_decimal_points(without_empty_rows([pd.DataFrame(columns)], from_spreadsheet=True), ",", settings)
    return without_footer(chunks, settings, left_out)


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


def _choose_sheets(workbook: CalamineWorkbook, location: str, wanted: str) -> list[CalamineSheet]:
    if wanted in workbook.sheet_names:
        return [workbook.get_sheet_by_name(wanted, load_merged_cells=False)]
    worksheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    sheets = [workbook.get_sheet_by_name(sheet.name, load_merged_cells=False) for sheet in worksheets]
    hidden = {sheet.name for sheet in worksheets if sheet.visible != SheetVisibleEnum.Visible}
    visible = [sheet for sheet in sheets if sheet.name not in hidden]
    if not any(map(_cells, visible)):
        raise InputError("the workbook is empty.")
    if wanted not in ("", ALL_SHEETS) and len(visible) > 1:
        raise InputError(f"there is no sheet {quote(wanted)}. The workbook has {list_names(workbook.sheet_names)}.")
    main = max(visible, key=lambda sheet: (sheet.width > 1, _cells(sheet)))
    tables = []
    for sheet in sheets:
        if sheet is main or _shares_header(sheet, main) or (sheet.name not in hidden and _holds_records(sheet, main)):
            tables.append(sheet)
        elif sheet.width > 1 and sheet.height > 1:
            name_passed_over(f"{location}: sheet {quote(sheet.name)}", f"the table is on sheet {quote(main.name)}")
    if len(tables) > 1 and wanted != ALL_SHEETS:
        raise InputError(
            f"the workbook has several tables: {list_names([sheet.name for sheet in tables])}. "
            f'Name one in the setting sheet, or give "{ALL_SHEETS}" to read one under the other.'
        )
    return tables


def _cells(sheet: CalamineSheet) -> int:
    return sheet.height * sheet.width


def _shares_header(sheet: CalamineSheet, main: CalamineSheet) -> bool:
    """Whether a row with others under it has most of the main table's names. A codebook lists them in a column."""

    def keys(row: list[Any]) -> set[str]:
        return {header_key(text) for text in map(cell_text, row) if text}

    top = main.to_python(nrows=SAMPLE_ROWS)
    names = keys(top[find_names(top)])
    return any(2 * len(keys(row) & names) > len(names) for row in sheet.to_python(nrows=SAMPLE_ROWS)[:-1])


def _holds_records(sheet: CalamineSheet, main: CalamineSheet) -> bool:
    """Covers, notes and lists of codes are much smaller than the table, and are narrow or hold only words."""
    if 4 * _cells(sheet) > _cells(main) and sheet.width >= min(main.width, 2):
        return True
    rows = sheet.to_python(nrows=SAMPLE_ROWS)
    return sheet.width > 2 and sum(sum(isinstance(cell, int | float) for cell in row) > 1 for row in rows) > 1
