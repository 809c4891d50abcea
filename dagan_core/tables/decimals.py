"""The decimal mark of numbers that a file holds as text. It belongs to the file, so the reader settles it."""

from collections.abc import Iterable, Iterator

import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import MARKERS, cell_text, quote
from dagan_core.scoring.parsing.numerals import COMMA_DECIMAL, EITHER_MARK, POINT_DECIMAL, split_numeral
from dagan_core.tables.settings import TableSettings

_SAMPLE, _FIRST_COLUMNS = 500, 10
_GROUP_MARK = "[. '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
_COMMA_NUMBER = f"([1-9][0-9]{{0,2}}({_GROUP_MARK}[0-9]{{3}})+|[0-9]+)(,[0-9]+)?|,[0-9]+"


def with_decimal_points(
    chunks: Iterable[pd.DataFrame], separator: str, settings: TableSettings
) -> Iterator[pd.DataFrame]:
    """Rewrite `1.234,5` as `1234.5` in the columns of numbers, if the file has decimal commas."""
    mark: str | None = None if settings.decimal == "auto" else settings.decimal
    for chunk in chunks:
        if mark is None and separator != ";" and _starts_with_points(chunk):
            mark = "."
        samples = _numeric_samples(chunk) if mark != "." else {}
        mark = mark or _find_mark(samples, separator)
        if mark == ",":
            chunk = chunk.copy(deep=False)
            for name, sample in samples.items():
                if not _matches(sample, POINT_DECIMAL).any():
                    cells = chunk[name]
                    rewritten = cells.str.replace(".", "").str.replace(",", ".")
                    chunk[name] = cells.mask(_matches(cells, _COMMA_NUMBER), rewritten)
        yield chunk


def _starts_with_points(chunk: pd.DataFrame) -> bool:
    """Whether the first columns prove decimal points, which spares a wide table a search of all the others."""
    samples = _numeric_samples(chunk.iloc[:_SAMPLE, :_FIRST_COLUMNS])
    return any(_matches(sample, POINT_DECIMAL).any() for sample in samples.values())


def _matches(cells: pd.Series, digits: str) -> pd.Series:
    """Which cells are such digits, with any sign, currency, exponent or percent sign around them."""
    dress = "[-+() %$€£¥₹₩₽₺₪\N{MINUS SIGN}\N{NO-BREAK SPACE}]*"
    return cells.str.fullmatch(f"{dress}({digits})([eE][+-]?[0-9]+)?{dress}")


def _numeric_samples(chunk: pd.DataFrame) -> dict[str, pd.Series]:
    """Some cells with a point or a comma, from each column of numbers that has any."""
    samples = {}
    for name, cells in chunk.items():
        if not isinstance(cells.dtype, pd.StringDtype):
            continue
        marked = cells[cells.str.contains(".", regex=False) | cells.str.contains(",", regex=False)].iloc[:_SAMPLE]
        if len(marked):
            head = cells.dropna().iloc[:_SAMPLE].tolist()
            values = [text for text in map(cell_text, head) if text and text.lower() not in MARKERS]
            if sum(split_numeral(text, "") is not None for text in values[:50]) >= 0.8 * len(values[:50]):
                samples[str(name)] = marked
    return samples


def _find_mark(samples: dict[str, pd.Series], separator: str) -> str | None:
    """The mark that the numbers prove, or that the separator implies; None while no number has one."""
    if not samples:
        return None
    cells = pd.concat(samples)
    proofs = {",": COMMA_DECIMAL + r"|[1-9][0-9]{0,2}(\.[0-9]{3}){2,}", ".": POINT_DECIMAL}
    usual = "," if separator == ";" else "."
    for mark in sorted(proofs, key=usual.__ne__):
        if _matches(cells, proofs[mark]).any():
            return mark
    unusual = "." if usual == "," else ","
    doubtful = cells[_matches(cells, EITHER_MARK) & cells.str.contains(unusual, regex=False)]
    if separator != "," and len(doubtful):
        raise InputError(
            f"column {quote(doubtful.index[0][0])} holds {quote(doubtful.iloc[0])}, and no number in the file shows "
            'whether that mark is for decimals or thousands. Give the setting decimal, "." or ",".'
        )
    return usual
