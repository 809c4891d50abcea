"""Inferring a schema from the source: each column's kind and cell rules, and which columns only name rows."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import MARKERS, cell_text, count_texts, exact_key, quote
from dagan_core.scoring.parsing.dates import parse_date
from dagan_core.scoring.parsing.headers import find_column, refuse_duplicates
from dagan_core.scoring.parsing.keys import number_keys, read_keys
from dagan_core.scoring.parsing.numerals import NumberStyle, cast_plain, is_limit
from dagan_core.scoring.schema import Column, Kind, Schema
from dagan_core.scoring.sites import SITE_COLUMN
from dagan_core.tables.category_columns import category_column, without_na_markers, without_rare_levels
from dagan_core.tables.date_columns import date_column, digit_date_column
from dagan_core.tables.identifiers import is_counter, is_unique_code
from dagan_core.tables.labels import infer_label
from dagan_core.tables.layout import refuse_width
from dagan_core.tables.number_columns import find_clock, holds_codes, number_column, summarised, with_own_sentinels
from dagan_core.tables.roles import find_roles, given_roles, time_column
from dagan_core.tables.settings import TableSettings

# Leading zeros, or more digits than a float keeps. With a class such as \s, pandas would match cell by cell in Python.
_DIGIT_CODE = "0[0-9]+|[0-9]{17,}"
_LETTER_CODE = re.compile(r"([A-Za-z]+[-/]?|[A-Z]+ )[0-9][\w./-]*|[0-9]+[A-Z][\w-]*|[0-9]+(-[0-9]+)+")
# How many distinct values are looked at to choose a kind. All of them must then fit it.
_SAMPLE = 2_000
_FEW_NUMBERS = 5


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
    ignored |= dict.fromkeys({SITE_COLUMN}.intersection(header) - {label}, "it names a row's site")
    kinds = {find_column(name, header): kind for name, kind in settings.types.items()}
    own = {find_column(name, header): texts for name, texts in settings.missing_by_column.items()}
    markers = {name: tuple(filter(None, map(cell_text, settings.missing + own.get(name, [])))) for name in header}
    if label in ignored:
        raise InputError(f"column {quote(label)} is the label, so it cannot be ignored.")

    roles = given_roles(settings, header, label)
    order = None if settings.date_order == "auto" else settings.date_order
    drafts = {name: Column(name, "text", markers=markers[name], date_order=order) for name in header}

    inferred: dict[str, Column] = {}
    identifiers: list[str] = []
    na_markers: set[str] = set()
    for name in header:
        if name == roles.time or not (name == label or name in ignored or name in roles.keys):
            inferred[name], is_identifier, gaps = _infer_column(drafts[name], cells[name], kinds.get(name))
            identifiers += [name] * is_identifier
            na_markers |= gaps
    untyped = {name: column for name, column in inferred.items() if name not in kinds and name != roles.time}
    roles, reasons = find_roles(roles, list(untyped.values()), identifiers, cells, label)
    ignored |= reasons
    if not inferred.keys() - ignored.keys():
        raise InputError(
            "no column is left to learn from: each is the label, ignored or a row identifier. "
            "To use a column that was taken for an identifier, give its type in the setting types."
        )
    person = roles.group or roles.id
    people = None if person is None else number_keys(read_keys(drafts[person], cells[person]))
    if people is not None and len(pd.unique(people)) == len(people):
        people = None

    columns = []
    for name, column in inferred.items():
        if name in ignored:
            continue
        if name in untyped and holds_codes(column, cells[name]):
            column = category_column(drafts[name], count_texts(cells[name]), among_numbers=True)
        if column.kind == "number":
            # Without a label the schema is an imputer's, which changes no cell unasked.
            column = summarised(with_own_sentinels(column, cells[name]) if label else column, cells[name], people)
        elif column.kind == "category":
            column = without_rare_levels(without_na_markers(column, na_markers), cells[name], people)
        columns.append(column)
    role_columns = [drafts[name] for name in roles.keys]
    if roles.time:
        role_columns.append(time_column(inferred[roles.time]))
    return Schema(
        tuple(columns),
        None if label is None else infer_label(drafts[label], cells[label], na_markers),
        ignored,
        tuple(name for name in header if name != label),
        *roles,
        tuple(role_columns),
    )


def _infer_column(draft: Column, cells: pd.Series, kind: Kind | None) -> tuple[Column, bool, set[str]]:
    """The column, whether it is a row identifier, and the markers that it writes among numbers or dates."""
    if kind in (None, "number") and cells.dtype.kind == "m":
        return number_column(draft, cells, [], "days"), False, set()
    if kind in (None, "date") and cells.dtype.kind == "M":
        return date_column(draft, cells, []), False, set()
    if kind in (None, "date") and (dated := digit_date_column(draft, cells, told=kind == "date")):
        return dated, False, set()
    if kind in (None, "number") and (plain := _plain_numbers(cells)) is not None:
        column = number_column(draft, plain, [])
        if column.bounds or kind:
            marked = plain.isna().to_numpy() & cells.notna().to_numpy()
            written = count_texts(cells[marked]).index if marked.any() else ()
            return column, not kind and is_counter(column, plain), set(written)

    counts = count_texts(cells)
    is_gap = counts.index.str.lower().isin(MARKERS)
    if draft.markers:
        is_gap |= [draft.is_own_marker(text) for text in counts.index.tolist()]
    values, gaps = counts[~is_gap], set(counts.index[is_gap])
    # Spread evenly over the values in their fixed order, so that rare spellings are seen too.
    sample = values.index[:: len(values) // _SAMPLE + 1].tolist()
    clock = find_clock(cells, sample, told=kind == "number") if kind in (None, "number") else None
    chosen = kind or ("number" if clock else _choose_kind(values, sample))
    if chosen in ("category", "text"):
        if not kind and is_unique_code(draft.name, values):
            return replace(draft, kind="category"), True, set()
        is_text = chosen == "text" or (not kind and _is_free_text(values, sample))
        return (draft if is_text else category_column(draft, counts)), False, set()

    if chosen == "number":
        limits = values.index[values.index.str.match("[<>≤≥]")].tolist()
        column = number_column(draft, cells, [*sample, *limits[:_SAMPLE]], clock)
    elif chosen == "date":
        column = date_column(draft, cells, values.index.tolist())
    else:
        spelled = {text.lower() in ("true", "yes", "t", "y", "1"): text for text in reversed(sample)}
        case = str.upper if "".join(sample).isupper() else str.lower if "".join(sample).islower() else str.title
        levels = (spelled.get(False, case("false")), spelled.get(True, case("true")))
        column = replace(draft, kind="boolean", levels=levels)
    unreadable = column.read(cells).unreadable
    if unreadable.any():
        complaint = column.complaint(cells, unreadable).replace(", as in the source", "")
        raise InputError(f"{complaint} If the column is a category, say so in the setting types.")
    return column, not kind and chosen == "number" and not clock and is_counter(column, cells), gaps


def _plain_numbers(cells: pd.Series) -> pd.Series | None:
    """The cells as numbers, if they are numbers at a glance."""
    if cells.dtype.kind in "fiu":
        return cells
    numbers = cast_plain(cells) if isinstance(cells.dtype, pd.StringDtype) else None
    if numbers is None:
        return None
    could_be_codes = np.array_equal(numbers, np.rint(numbers), equal_nan=True)
    return None if could_be_codes and cells.str.fullmatch(_DIGIT_CODE).any() else pd.Series(numbers)


def _choose_kind(values: pd.Series, sample: list[str]) -> Kind:
    """The kind that the values' spelling suggests. `category` also stands for text and identifiers."""
    if not sample:
        # Nothing is known about an empty column, and a category accepts whatever a target puts there.
        return "category"
    spellings = {exact_key(text) for text in sample}
    if spellings & {"true", "false"} and spellings <= {"true", "false", "0", "1"}:
        return "boolean"
    # Beside few numbers, `<5` and `>10` are the names of classes.
    style = NumberStyle(reads_limits=sum(not is_limit(text) for text in sample) > _FEW_NUMBERS)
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
