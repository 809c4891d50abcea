"""What an existing file holds beside its table, and would lose if a table were written over it."""

import codecs
import io
import os
import re
import zipfile
from collections import deque
from contextlib import suppress
from itertools import accumulate
from typing import IO

from python_calamine import CalamineError, PasswordError

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.headers import list_names
from dagan_core.tables.delimited import read_delimited
from dagan_core.tables.files import open_bytes
from dagan_core.tables.formats import FORMATS, suffix_of
from dagan_core.tables.settings import TableSettings
from dagan_core.tables.workbooks import open_workbook, read_sheet

# Titles and notes lie at a file's ends, so a long output of an earlier run need not be read whole.
_END_BYTES = 2**21
_WORKBOOK_PARTS = {
    "comments": "xl/comments|xl/threadedComments/",
    "charts or pictures": "xl/charts/|xl/media/|xl/drawings/drawing",
    "pivot tables": "xl/pivotTables/",
}


def beside_the_table(file: str, settings: TableSettings) -> list[str]:
    """A description of each such thing, such as "a row of totals"."""
    form = FORMATS.get(suffix_of(file))
    if form not in ("text", "workbook"):
        return []
    found: list[str] = []
    # The command may have read this file with settings that are not passed on here, so no doubt may end the search.
    settled = {"header": "present", "decimal": ".", "notes": "skip"}
    lenient = settings.model_copy(
        update={name: to for name, to in settled.items() if getattr(settings, name) == "auto"}
    )
    with suppress(EOFError, OSError, zipfile.BadZipFile), open_bytes(file) as stream:
        (_search_text if form == "text" else _search_workbook)(stream, lenient, found)
    return list(dict.fromkeys(found))


def sheet_name(file: str) -> str | None:
    """That of the table in an existing workbook. Other programs may look for the table by it."""
    with suppress(InputError, OSError, CalamineError), open_bytes(file) as stream:
        workbook = open_workbook(stream)
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names)
        return next((sheet.name for sheet in sheets if sheet.height), None)
    return None


def _search_text(stream: IO[bytes], settings: TableSettings, found: list[str]) -> None:
    head = stream.read(2 * _END_BYTES)
    marked = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = "utf-16" if marked else settings.encoding
    text = head.decode(encoding, "replace").removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
    if (size := stream.seek(0, os.SEEK_END)) > len(head):
        stream.seek(size - _END_BYTES)
        tail = stream.read().decode(encoding, "replace")
        text = _whole_rows(text) + "\n" + _whole_rows(tail[::-1])[::-1]
    # A file that is no table cannot be the command's input, and is replaced as the user asked.
    with suppress(InputError):
        deque(read_delimited(io.StringIO(text, newline=""), settings, found), maxlen=0)


def _whole_rows(text: str) -> str:
    """The text up to its last line end that is not between quotes."""
    lines = text.split("\n")[:-1]
    quotes = accumulate(line.count('"') for line in lines)
    return "\n".join(lines[: max((end for end, count in enumerate(quotes, 1) if count % 2 == 0), default=0)])


def _search_workbook(stream: IO[bytes], settings: TableSettings, found: list[str]) -> None:
    try:
        workbook = open_workbook(stream)
    except PasswordError:
        found.append("content under a password")
        return
    except CalamineError:
        return
    try:
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names]
        if len(filled := [sheet for sheet in sheets if sheet.height]) > 1:
            found.append(f"the sheets {list_names([sheet.name for sheet in filled])}")
        elif filled:
            deque(read_sheet(filled[0], settings, found), maxlen=0)
    except (InputError, CalamineError):
        found.append("cells that are not part of one plain table")
    with zipfile.ZipFile(stream) as archive:
        names = archive.namelist()
        found += [what for what, part in _WORKBOOK_PARTS.items() if any(re.match(part, name) for name in names)]
        cells = (archive.read(name) for name in names if name.startswith("xl/worksheets/"))
        if any(re.search(rb"<(\w+:)?f[ >/]", xml) for xml in cells):
            found.append("formulas")
