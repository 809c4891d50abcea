"""What one cell says, whatever type it arrived in: its text, whether it marks a gap, and which cells are the same."""

import datetime as dt
import math
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

# Lower case. Gaps among numbers and dates; in a category, gaps unless the source has them as values.
MARKERS = frozenset(
    {"na", "n/a", "n.a.", "n.a", "nan", "nat", "<na>", "null", "(null)", "\\n", "none", "nil", "missing", "(blank)"}
    | {"?", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "..."}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# Only programs write these, in exactly this spelling, so they are gaps in any column.
PROGRAM_MARKERS = frozenset(
    {"nan", "NaN", "NaT", "<NA>", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
)
TRUTH = {"true": True, "false": False, "yes": True, "no": False}

_WHOLE = re.compile(r"(-?[0-9]+)\.0+")
_DECIMAL = re.compile(r"[+-]?[0-9]{1,15}(\.[0-9]+)?")
_BAND = re.compile(r"([\[(])(-?(?:inf|[0-9.]+(?:e[+-]?[0-9]+)?)), ?(-?(?:inf|[0-9.]+(?:e[+-]?[0-9]+)?))([\])])")
_INVISIBLE = "\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"


def cell_text(cell: Any) -> str | None:
    """The cell as text without padding, or None for a blank, a null of any kind, or infinity."""
    if isinstance(cell, str):
        text = cell.strip().strip("\0")
        return (text if text.isascii() else unicodedata.normalize("NFC", text.strip(_INVISIBLE).strip())) or None
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return None
    if isinstance(cell, float | np.floating):
        if not math.isfinite(cell):
            return None
        return str(int(cell)) if float(cell).is_integer() else str(cell)
    if isinstance(cell, np.datetime64):
        return cell_text(pd.Timestamp(cell))
    if isinstance(cell, dt.datetime):
        return cell.isoformat(sep=" ").removesuffix(" 00:00:00")
    if isinstance(cell, bytes):
        return cell_text(cell.decode("utf-8", "backslashreplace"))
    return str(cell)


def exact_key(text: str) -> str:
    """Equal for spellings that no source tells apart: `1` and `1.0`; `true` and `TRUE`."""
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    lower = text.lower()
    return lower if lower in ("true", "false") else text


def loose_key(text: str) -> str:
    """Equal for spellings that mean the same unless the source has both: letter case, inner spaces, `007` and `7`."""
    if _DECIMAL.fullmatch(text):
        return repr(float(text))
    folded = " ".join(text.casefold().split())
    return repr(float(TRUTH[folded])) if folded in TRUTH else folded


def band_key(text: str) -> str:
    """`loose_key`, and equal for `(0, 5]` and `(0.0, 5.0]`: one gap turns the ends of `pd.cut`'s bands into floats."""
    band = _BAND.fullmatch(text)
    return f"{band[1]}{exact_key(band[2])}, {exact_key(band[3])}{band[4]}" if band else loose_key(text)


def is_band(text: str) -> bool:
    """Whether the text is an interval of numbers, as pandas writes one."""
    return bool(_BAND.fullmatch(text))


def distinct(cells: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return `codes` (rows,), -1 for a null, and the distinct cells that they index, so that each is read once."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.cat.codes.to_numpy(), pd.Series(cells.cat.categories)
    if cells.dtype == object and pd.api.types.infer_dtype(cells) != "string":
        # Hashing would merge True with 1, and fail on a list.
        cells = cells.map(cell_text)
    codes, values = pd.factorize(cells)
    return codes, pd.Series(values)


def count_texts(cells: pd.Series) -> pd.Series:
    """How often each text occurs, without gaps: most frequent first, ties in alphabetical order."""
    codes, values = distinct(cells)
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    # Printable ASCII without padding is its own text, which spares a loop over a million identifiers.
    if not (isinstance(values.dtype, pd.StringDtype) and values.str.fullmatch("[!-~]([ -~]*[!-~])?").all()):
        codes, values = pd.factorize(pd.array([cell_text(value) for value in values.tolist()], dtype="str"))
        counts = np.bincount(codes[codes >= 0], counts[codes >= 0], len(values)).astype(np.int64)
    table = pd.Series(counts, index=pd.Index(values, dtype="str"))[counts > 0]
    return table.iloc[table.index.array.argsort()].sort_values(ascending=False, kind="stable")


def quote(cell: Any) -> str:
    """A user's text as a message shows it: in quotes, on one line, and short."""
    text = str(cell)
    shown = "".join(character if character.isprintable() else repr(character)[1:-1] for character in text[:80])
    return f'"{shown}..."' if len(text) > 80 else f'"{shown}"'


def row_name(index: pd.Index, position: int) -> str:
    """Rows of a file count from 1, after the header; a frame with an index of its own is named by that."""
    label = index[position]
    return f"row {label + 1}" if isinstance(index, pd.RangeIndex) else f"index {label}"
