"""The top of a table on a sheet or in a text file: its names, and the titles and units that are not records."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import MARKERS, cell_text
from dagan_core.scoring.parsing.headers import list_names, refuse_duplicates
from dagan_core.tables.layout import is_numeric, refuse_width
from dagan_core.tables.settings import TableSettings

SAMPLE_ROWS = 200
_MOST_HEADER_ROWS = 4
_UNIT = re.compile(
    r"[(\[].*[)\]]|[%$€£¥°].{0,2}|[kmµun]?g|[kcm]?m|[md]?[lL]|mmHg|bpm|years|days|[a-zA-Zµ]{1,4}/\w{1,4}"
)
# A column is one of numbers if this share of its values are.
_NUMERIC_SHARE = 0.9
_YEARS = range(1900, 2101)
# This many of a record's numbers are in order by chance once in 20,000 files.
_LONG_SERIES = 8

Rows = Sequence[Sequence[Any]]


class Header(NamedTuple):
    """The name of each position that is part of the table, the header's first row, and the first row of records."""

    names: dict[int, str]
    start: int
    end: int


def find_header(rows: Rows, settings: TableSettings, left_out: list[str]) -> Header:
    """Find the header among a table's rows, or their first. `left_out` gains a description of each row passed over."""
    if settings.header_row > len(rows):
        raise InputError(f"the setting header_row is {settings.header_row}, but there are only {len(rows)} rows.")
    start = settings.header_row - 1 if settings.header_row else find_names(rows[:SAMPLE_ROWS])
    # The rows that may still belong to the header: those right under it, up to the first that has a number.
    under = [index for index in range(start + 1, len(rows))[:SAMPLE_ROWS] if any(map(cell_text, rows[index]))]
    wordy = list(takewhile(lambda index: not any(map(is_numeric, _texts(rows[index]))), under[:_MOST_HEADER_ROWS]))
    sample = under[max(len(wordy), 1) :] if len(wordy) < _MOST_HEADER_ROWS else under[1:]
    columns = _Columns([rows[index] for index in sample if rows[index] != rows[start]], settings)
    if settings.header == "absent" and not settings.header_row:
        # A record that has little but its first number would pass for a title.
        start = next((index for index, row in enumerate(rows[:start]) if columns.fit(row)), start)
        if title := next((row for row in rows[:start] if _texts(row) and not _texts(row)[0].startswith("# ")), None):
            raise InputError(
                f"{_shown(title)} could be a title or a record with many gaps. "
                "Give the setting header_row, as the row of the first record."
            )
    if any(map(_texts, rows[:start])):
        left_out.append("rows above the header")
    top, second = rows[start], rows[under[0]] if under else []
    if settings.header == "absent":
        return Header(_numbered(rows[start:], columns), start, start)
    if settings.header == "auto" and not settings.header_row and _is_record(top, second, columns):
        raise InputError(
            f"it seems to have no header: its first row, {_shown(top)}, is like the rows under it. Add a header, or "
            'give the setting header = "absent" to number the columns. If that row is the header, give "present".'
        )
    # Settings hold for every file of a command, so a second row that is plainly a record always stays one.
    is_record = not second or settings.second_row == "record" or columns.fit(second)
    if is_record or (settings.second_row == "auto" and not _is_annotation(second, columns)):
        return Header(_name_columns(top, rows[start + 1 :]), start, start + 1)
    left_out.append("a second row under the header")
    if settings.second_row == "auto":
        raise InputError(
            f"the row under the header, {_shown(second)}, looks like units or a second row of names. Give the "
            'setting second_row: "units" to skip it, "names" to join it to the header, or "record".'
        )
    names = _joined(top, second) if settings.second_row == "names" else top
    # Surveys and data loggers write a third row too, of types or codes.
    end = max([under[0], *takewhile(lambda index: _is_annotation(rows[index], columns), wordy[1:])]) + 1
    return Header(_name_columns(names, rows[end:]), start, end)


def find_names(rows: Rows) -> int:
    """The index of the table's first row, past titles, notes and empty rows."""
    filled = [_texts(row) for row in rows]
    numeric = [any(map(is_numeric, texts)) for texts in filled]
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


class _Columns:
    """The values of the first records, by column. Most files are settled by a column or two, so each is read lazily."""

    def __init__(self, rows: Rows, settings: TableSettings) -> None:
        own = [*settings.missing, *(marker for markers in settings.missing_by_column.values() for marker in markers)]
        self.rows = rows
        self._markers = MARKERS | {"inf", "-inf"} | {marker.lower() for marker in own}
        self.values: Callable[[int], list[str]] = cache(
            lambda position: [text for row in rows if position < len(row) and (text := self.value(row[position]))]
        )

    def value(self, cell: Any) -> str | None:
        text = cell_text(cell)
        return None if text is None or text.lower() in self._markers else text

    def of(self, row: Sequence[Any]) -> dict[int, str]:
        """A row's values by position, without its gaps."""
        return {position: text for position, text in enumerate(map(self.value, row)) if text}

    def holds_numbers(self, position: int) -> bool:
        values = self.values(position)
        return bool(values) and sum(map(is_numeric, values)) >= _NUMERIC_SHARE * len(values)

    def fit(self, row: Sequence[Any]) -> bool:
        """Whether the row has a number where the records have numbers."""
        return any(is_numeric(text) and self.holds_numbers(position) for position, text in self.of(row).items())


def _is_record(top: Sequence[Any], second: Sequence[Any], columns: _Columns) -> bool:
    """Whether the first row is more like the rows under it than like their names."""
    texts = columns.of(top)
    if any(not is_numeric(text) and columns.holds_numbers(position) for position, text in texts.items()):
        return False
    # A column of ticked boxes holds its own name, and nothing else.
    recurring = sum(text in columns.values(p) and len(set(columns.values(p))) > 1 for p, text in texts.items())
    numbers = {position: text for position, text in texts.items() if columns.holds_numbers(position)}
    if recurring > 1 and 2 * recurring >= len(texts) and len(numbers) < len(texts):
        return True
    # Numbers over a row of words, such as years over "cases" and "deaths", are the upper row of a header.
    if not numbers or (not columns.fit(second) and columns.of(second).keys() & numbers.keys()):
        return False
    # Numbers that name columns, such as product numbers, are seldom of the size of the values under them.
    names = np.array([_magnitude(text) for text in numbers.values()])
    largest = np.array([max(map(_magnitude, columns.values(position))) for position in numbers])
    return not _is_series(names, largest) and 2 * int((names <= 10 * largest).sum()) >= len(names)


def _magnitude(text: str) -> float:
    digits = re.search(r"[0-9]+(\.[0-9]+)?", text)
    return float(digits[0]) if digits else 0.0


def _is_series(names: np.ndarray, largest: np.ndarray) -> bool:
    """Whether numbers are such as name columns: 0, 1, 2 and so on, years, or many in order, as wavelengths are."""
    steps = np.diff(names)
    if not ((steps > 0).all() or (steps < 0).all()):
        return False
    years = all(name in _YEARS for name in names) and not all(value in _YEARS for value in largest)
    counted = names[0] in (0, 1) and len(names) > 1 and (steps == 1).all()
    return bool(years or counted or len(names) >= _LONG_SERIES or (len(names) > 3 and len(set(steps)) == 1))


def _is_annotation(second: Sequence[Any], columns: _Columns) -> bool:
    """Whether a row without numbers says too much in the columns of numbers to be a record with a stray word."""
    texts = columns.of(second)
    words = [text for p, text in texts.items() if columns.holds_numbers(p) and text not in columns.values(p)]
    if not texts and _has_dash(second):
        # A dash says that a column has no unit, unless this table writes its gaps so.
        return not any(map(_has_dash, columns.rows)) and any(map(columns.holds_numbers, range(len(second))))
    if not words or len(second) < 2:
        return False
    if any(map(_UNIT.fullmatch, words)):
        return True
    in_its_column = any(text in columns.values(position) for position, text in texts.items())
    return not in_its_column and (len(words) > 1 or len(words) == len(texts))


def _has_dash(row: Sequence[Any]) -> bool:
    return any(not text.strip("-\N{EN DASH}\N{EM DASH}") for text in _texts(row))


def _joined(top: Sequence[Any], second: Sequence[Any]) -> list[str]:
    """Two rows of names as one. A name in the upper row stands over the columns up to the next, as merged cells do."""
    names, group = [], ""
    for position in range(max(len(top), len(second))):
        upper, lower = (cell_text(row[position]) if position < len(row) else None for row in (top, second))
        group = (upper or group) if lower else ""
        names.append(f"{group} {lower}".strip() if lower else upper or "")
    return names


def _numbered(rows: Rows, columns: _Columns) -> dict[int, str]:
    words = [position for position, text in columns.of(rows[0]).items() if not is_numeric(text)]
    if not columns.fit(rows[0]) and any(map(columns.holds_numbers, words)):
        raise InputError(f'the setting header is "absent", but its first row, {_shown(rows[0])}, looks like a header.')
    width = max(max((p + 1 for p, cell in enumerate(row) if cell_text(cell)), default=0) for row in rows[:SAMPLE_ROWS])
    if not width:
        raise InputError("the table has no rows.")
    refuse_width(width)
    return {position: f"column_{position + 1}" for position in range(width)}


def _name_columns(header: Sequence[Any], rows: Rows) -> dict[int, str]:
    """A column without a name is kept, as pandas would name it, if it holds something and lies before a named one."""
    named = [position for position, cell in enumerate(header) if cell_text(cell)]
    if not named:
        raise InputError("the header row is empty.")
    refuse_width(len(named))
    positions = [p for p in range(named[-1] + 1) if cell_text(header[p]) or _holds_something(rows, p)]
    names = {position: cell_text(header[position]) or f"Unnamed: {position}" for position in positions}
    refuse_duplicates(list(names.values()))
    return names


def _holds_something(rows: Rows, position: int) -> bool:
    return any(len(row) > position and cell_text(row[position]) for row in rows)


def _texts(row: Sequence[Any]) -> list[str]:
    return [text for text in map(cell_text, row) if text]


def _shown(row: Sequence[Any]) -> str:
    return list_names(_texts(row), most=4)
