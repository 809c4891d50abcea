"""Inferring a schema from the source: each column's kind and cell rules, and which columns only name rows."""

import re
import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import MARKERS, PROGRAM_MARKERS, cell_text, count_texts, exact_key, quote
from dagan_core.scoring.parsing.dates import parse_date, shown_orders
from dagan_core.scoring.parsing.headers import find_column, refuse_duplicates
from dagan_core.scoring.parsing.numerals import NumberStyle, cast_plain, split_numeral
from dagan_core.scoring.schema import Column, Kind, Schema
from dagan_core.tables.identifiers import is_counter, is_unique_code
from dagan_core.tables.labels import infer_label
from dagan_core.tables.layout import refuse_width
from dagan_core.tables.roles import find_roles, given_roles, time_column
from dagan_core.tables.settings import TableSettings

# Leading zeros, or more digits than a float keeps. With a class such as \s, pandas would match cell by cell in Python.
_DIGIT_CODE = "0[0-9]+|[0-9]{17,}"
_LETTER_CODE = re.compile(r"([A-Za-z]+[-/]?|[A-Z]+ )[0-9][\w./-]*|[0-9]+[A-Z][\w-]*|[0-9]+(-[0-9]+)+")
_SHORT_CODE = re.compile(r"[A-Z]{2,5}")
_NO_CLASS = {"NA", "N/A", "n/a", "NULL", "null", "?"}
# How many distinct values are looked at to choose a kind. All of them must then fit it.
_SAMPLE = 2_000


def infer_schema(frame: pd.DataFrame, label: str | None = None, settings: TableSettings | None = None) -> Schema:
    """Fix each column's kind and cell rules from raw source rows. The result does not depend on the rows' order."""
    settings = settings or TableSettings()
    header = [str(name) for name in frame.columns]
    refuse_duplicates(header)
    refuse_width(len(header))
    if frame.empty:
        raise InputError(f"the table is empty: it has {len(frame):,} rows and {len(header):,} columns.")
    cells = {name: frame.iloc[:, position] for position, name in enumerate(header)}
    label = None if label is None else find_column(label, header, "label column")
    ignored = {find_column(name, header, "column to ignore"): "ignored by the settings" for name in settings.ignore}
    kinds = {find_column(name, header): kind for name, kind in settings.types.items()}
    own = {find_column(name, header): texts for name, texts in settings.missing_by_column.items()}
    markers = {name: tuple(filter(None, map(cell_text, settings.missing + own.get(name, [])))) for name in header}
    if label in ignored:
        raise InputError(f"column {quote(label)} is the label, so it cannot be ignored.")

    roles = given_roles(settings, header, label)
    order = None if settings.date_order == "auto" else settings.date_order

    inferred: dict[str, Column] = {}
    identifiers: list[str] = []
    na_markers: set[str] = set()
    for name in header:
        if name == roles.time or not (name == label or name in ignored or name in roles.keys):
            draft = Column(name, "text", markers=markers[name], date_order=order)
            inferred[name], is_identifier, gaps = _infer_column(draft, cells[name], kinds.get(name))
            identifiers += [name] * is_identifier
            na_markers |= gaps
    untyped = [column for name, column in inferred.items() if name not in kinds and name != roles.time]
    roles, reasons = find_roles(roles, untyped, identifiers, cells, label)
    ignored |= reasons
    columns = [column for name, column in inferred.items() if name not in ignored]
    if not columns:
        raise InputError(
            "no column is left to learn from: each is the label, ignored or a row identifier. "
            "To use a column that was taken for an identifier, give its type in the setting types."
        )
    role_columns = [Column(name, "text", markers=markers[name]) for name in roles.keys]
    if roles.time:
        role_columns.append(time_column(inferred[roles.time]))
    return Schema(
        tuple(_without_na_markers(column, na_markers) for column in columns),
        None
        if label is None
        else infer_label(_draft_label(label, cells[label], markers[label], na_markers), cells[label]),
        ignored,
        tuple(name for name in header if name != label),
        *roles,
        tuple(role_columns),
    )


def _draft_label(name: str, cells: pd.Series, markers: tuple[str, ...], na_markers: set[str]) -> Column:
    draft = Column(name, "category", markers=markers)
    return _without_na_markers(_category(draft, count_texts(cells)), na_markers | _NO_CLASS)


def _infer_column(draft: Column, cells: pd.Series, kind: Kind | None) -> tuple[Column, bool, set[str]]:
    """The column, whether it is a row identifier, and the markers that it writes among numbers or dates."""
    if kind in (None, "number") and (plain := _plain_numbers(cells)) is not None:
        column = _number(draft, plain, [])
        if column.bounds or kind:
            written = count_texts(cells[plain.isna().to_numpy() & cells.notna().to_numpy()]).index
            return column, not kind and is_counter(column, plain), set(written)
    if kind in (None, "date") and cells.dtype.kind == "M":
        return replace(draft, kind="date"), False, set()

    counts = count_texts(cells)
    is_gap = counts.index.str.lower().isin(MARKERS)
    if draft.markers:
        is_gap |= [draft.is_own_marker(text) for text in counts.index.tolist()]
    values, gaps = counts[~is_gap], set(counts.index[is_gap])
    # Spread evenly over the values in their fixed order, so that rare spellings are seen too.
    sample = values.index[:: len(values) // _SAMPLE + 1].tolist()
    chosen = kind or _choose_kind(draft, values, sample)
    if chosen in ("category", "text"):
        if not kind and is_unique_code(draft.name, values):
            return replace(draft, kind="category"), True, set()
        is_text = chosen == "text" or (not kind and _is_free_text(values, sample))
        return (draft if is_text else _category(draft, counts)), False, set()

    if chosen == "number":
        column = _number(draft, cells, sample)
    elif chosen == "date":
        column = _date(draft, values)
    else:
        spelled = {text.lower() in ("true", "yes", "t", "y", "1"): text for text in reversed(sample)}
        case = str.upper if "".join(sample).isupper() else str.lower if "".join(sample).islower() else str.title
        levels = (spelled.get(False, case("false")), spelled.get(True, case("true")))
        column = replace(draft, kind="boolean", levels=levels)
    unreadable = column.read(cells).unreadable
    if unreadable.any():
        complaint = column.complaint(cells, unreadable).replace(", as in the source", "")
        raise InputError(f"{complaint} If the column is a category, say so in the setting types.")
    return column, not kind and chosen == "number" and is_counter(column, cells), gaps


def _plain_numbers(cells: pd.Series) -> pd.Series | None:
    """The cells as numbers, if they are numbers at a glance."""
    if cells.dtype.kind in "fiu":
        return cells
    numbers = cast_plain(cells) if isinstance(cells.dtype, pd.StringDtype) else None
    if numbers is None:
        return None
    could_be_codes = np.array_equal(numbers, np.rint(numbers), equal_nan=True)
    return None if could_be_codes and cells.str.fullmatch(_DIGIT_CODE).any() else pd.Series(numbers)


def _choose_kind(draft: Column, values: pd.Series, sample: list[str]) -> Kind:
    """The kind that the values' spelling suggests. `category` also stands for text and identifiers."""
    if not sample:
        # Nothing is known about an empty column, and a category accepts whatever a target puts there.
        return "category"
    spellings = {exact_key(text) for text in sample}
    if spellings & {"true", "false"} and spellings <= {"true", "false", "0", "1"}:
        return "boolean"
    style = NumberStyle()
    words = [text for text in sample if style.parse(text) is None]
    dates = [text for text in words if parse_date(text, "dmy") or parse_date(text, "mdy")]
    if len(dates) == len(sample) or (len(dates) > 12 and values[dates].sum() >= 0.9 * values[sample].sum()):
        return "date"
    numbers = set(sample).difference(words)
    fractions = sum("." in exact_key(text) for text in numbers)
    if not numbers or (not fractions and values.index.str.fullmatch(_DIGIT_CODE).any()):
        return "category"
    if not words:
        return "number"
    # A measurement with a few stray words is refused by name; as a category it would quietly lose its order.
    tolerated = 0.5 if fractions > 12 else 0.2
    is_measurement = len(numbers) > 12 and values[words].sum() <= tolerated * values[sample].sum()
    are_codes = 2 * sum(bool(_LETTER_CODE.fullmatch(word)) for word in words) > len(words)
    return "number" if is_measurement and not are_codes else "category"


def _is_free_text(values: pd.Series, sample: list[str]) -> bool:
    """Free text has several words and seldom repeats; the longer it is, the more it may."""
    if len(values) < 10:
        return False
    # Chinese, Japanese and Thai have no spaces between words of about two characters.
    words = np.mean([len(text.split()) + len(re.findall("[\u0e00-\u0e7f\u3040-\u9fff]", text)) / 2 for text in sample])
    fresh = len(values) / values.sum()
    if len(values) <= 50:
        return bool(words >= 3 and fresh > 0.8)
    return bool(words >= 8 or (words >= 3 and fresh > 0.2) or (words >= 1.5 and fresh > 0.95))


def _number(draft: Column, cells: pd.Series, sample: list[str]) -> Column:
    column = replace(draft, kind="number", style=_number_style(sample))
    numbers = column.read(cells).values
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers):
        return column
    shown = numbers * 100 if column.style.suffix.endswith("%") else numbers
    tolerance = 1e-7 if cells.dtype == np.float32 else 1e-14
    places = next((n for n in range(12) if all(_has_places(part, n, tolerance) for part in (shown[:99], shown))), 20)
    return replace(
        column,
        integer=bool((numbers == np.rint(numbers)).all()),
        bounds=(float(numbers.min()), float(numbers.max())),
        style=replace(column.style, places=max(places, column.style.places or 0)),
    )


def _has_places(numbers: np.ndarray, places: int, tolerance: float) -> bool:
    with np.errstate(over="ignore"):
        return bool((np.abs(numbers.round(places) - numbers) <= tolerance * np.abs(numbers)).all())


def _number_style(sample: list[str]) -> NumberStyle:
    def commonest(values: list[str]) -> str:
        return Counter(values).most_common(1)[0][0] if values else ""

    # With both marks taken as groups, a decimal mark is reported only where the spelling proves it.
    proven = [numeral.decimal for text in sample if (numeral := split_numeral(text, ".,")) and numeral.decimal]
    decimal = commonest(proven) or "."
    numerals = [numeral for text in sample if (numeral := split_numeral(text, "." if decimal == "," else ","))]
    return NumberStyle(
        decimal,
        commonest([numeral.thousands for numeral in numerals if numeral.thousands not in ("", decimal)]),
        commonest([numeral.prefix for numeral in numerals]),
        commonest([numeral.suffix for numeral in numerals]),
        max(
            (len(numeral.plain.partition(".")[2]) for numeral in numerals if numeral.prefix or numeral.suffix),
            default=None,
        ),
    )


def _date(draft: Column, values: pd.Series) -> Column:
    texts = values.index.tolist()
    shown = shown_orders(texts)
    if len(shown) > 1:
        raise InputError(
            f"column {quote(draft.name)} mixes dates with the day first ({quote(shown['dmy'])}) and with the month "
            f"first ({quote(shown['mdy'])}). Write them as YYYY-MM-DD."
        )
    order = next(iter(shown), draft.date_order)
    example = shown[order] if order in shown else next(iter(texts), "")
    with warnings.catch_warnings(action="ignore"):
        pattern = guess_datetime_format(example, dayfirst=order == "dmy" and not example[:4].isdigit())
    moment = parse_date(example, order)
    if not pattern or not moment or "%z" in pattern.lower() or parse_date(moment.strftime(pattern), order) != moment:
        pattern = None
    return replace(draft, kind="date", date_order=order, date_format=pattern)


def _category(draft: Column, counts: pd.Series) -> Column:
    """A category whose levels are each value's commonest spelling."""
    column = replace(draft, kind="category")
    totals: Counter[str] = Counter()
    spelled: dict[str, str] = {}
    for text, count in zip(counts.index.tolist(), counts.tolist(), strict=True):
        if text not in PROGRAM_MARKERS and not column.is_own_marker(text):
            totals[spelled.setdefault(exact_key(text), text)] += count
    return replace(column, levels=tuple(text for text, _ in totals.most_common()))


def _without_na_markers(column: Column, na_markers: set[str]) -> Column:
    """Drop levels that the same table writes for gaps among its numbers, unless they may well be values here."""
    if column.kind != "category":
        return column
    values = [level for level in column.levels if level.lower() not in MARKERS]
    if len(values) == len(column.levels):
        return column
    gaps = {
        marker for marker in (na_markers if values else column.levels) if marker.lower() in MARKERS - {"none", "nil"}
    }
    if 2 * sum(bool(_SHORT_CODE.fullmatch(value)) for value in values) > len(values):
        gaps.discard("NA")
    return replace(column, levels=tuple(level for level in column.levels if level not in gaps))
