"""Which columns are filled, which are read, and why the others are not."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import count_texts, quote
from dagan_core.scoring.parsing.headers import find_column
from dagan_core.scoring.schema import Column, Kind, Schema
from dagan_core.tables.column_names import names_a_key, names_people
from dagan_core.tables.inference import infer_schema
from dagan_core.tables.settings import TableSettings

MOST_COLUMNS = 2_000
MOST_CODES = 32  # an integer column with no more values than this may hold codes
MOST_GRADES = 10  # and one with no more than this may hold the ratings that go with a text


@dataclass(frozen=True)
class Request:
    """`schema` holds the outputs and the inputs. `skipped` gives the reason for each other column that was wanted."""

    schema: Schema
    outputs: list[str]
    inputs: list[str]
    skipped: dict[str, str]
    named: bool  # whether the user chose the outputs
    coded: list[str] = field(default_factory=list)  # the categories whose cells were numbers rather than text


def resolve_request(
    table: pd.DataFrame,
    columns: Sequence[Hashable] | None,
    inputs: Sequence[Hashable] | None,
    featurized: Iterable[Hashable],
    settings: TableSettings,
    exact: bool,
) -> tuple[Request, pd.DataFrame]:
    """The request and its coerced rows. With `exact`, a column of a few integers is filled as a category."""
    header = [str(name) for name in table.columns]
    outputs, readable = _find(columns, header, "column to fill"), _find(inputs, header, "input column")
    special = [find_column(name, header, "column to featurize") for name in featurized]
    used = list(dict.fromkeys([*(outputs or header), *(readable or header)]))
    if len(used) > MOST_COLUMNS:
        raise InputError(
            f"an imputer takes up to {MOST_COLUMNS:,} columns, not {len(used):,}. Name its inputs and columns."
        )
    given: dict[str, Kind] = {find_column(name, header): kind for name, kind in settings.types.items()}
    wanted, asked_for = set(outputs or header), {*(readable or []), *special}
    # A key says whose each row is, even if it is neither read nor filled.
    unused = [name for name in set(header).difference(used) if not (names_people(name) or names_a_key(name))]
    settings = settings.model_copy(update={"ignore": [*settings.ignore, *unused]})
    ignored = {find_column(name, header, "column to ignore") for name in settings.ignore}
    schema = infer_schema(table, None, settings)
    inferred = {column.name: column for column in schema.columns}
    reads_text = any(column.kind == "text" and column.name in (readable or header) for column in schema.columns)
    most_codes = MOST_CODES if exact else MOST_GRADES if reads_text else 0

    kinds: dict[str, Kind] = {}
    for name, (_, cells) in zip(header, table.items(), strict=True):
        if name in given or name in ignored:
            continue
        if name in schema.ignored:
            if name in asked_for:  # an identifier is read if it is asked for, but never filled
                kinds[name] = "number" if cells.dtype.kind in "iuf" else "text"
        elif name in wanted and _reads_as_category(inferred[name], cells, outputs is not None, most_codes):
            kinds[name] = "category"
    if kinds:
        again = infer_schema(table, None, settings.model_copy(update={"types": given | kinds}))
        inferred |= {column.name: column for column in again.columns if column.name in kinds}

    columns_read = tuple(inferred[name] for name in used if name in inferred)
    others = dict.fromkeys(set(header).difference(column.name for column in columns_read), "not read")
    rows = replace(schema, columns=columns_read, ignored=others).coerce(table)
    found = {name: _why_not_filled(name, schema.ignored, inferred, rows) for name in outputs or header}
    reasons = {name: reason for name, reason in found.items() if reason}
    if outputs and reasons:
        raise InputError(" ".join(f"column {quote(name)} cannot be filled: {why}." for name, why in reasons.items()))
    fillable = [name for name in outputs or header if name not in reasons]
    if not fillable:
        raise InputError("no column can be filled. " + " ".join(f"{quote(n)}: {why}." for n, why in reasons.items()))
    has_cells = set(rows.columns[rows.notna().any()]).intersection(readable or header)
    readable, kept = [name for name in header if name in has_cells], has_cells.union(fillable)
    not_read = {name: "not read" for name in header if name not in kept}
    schema = replace(schema, columns=tuple(inferred[name] for name in header if name in kept), ignored=not_read)
    dtypes = dict(zip(header, table.dtypes, strict=True))
    coded = [name for name in fillable if inferred[name].kind == "category" and _holds_numbers(dtypes[name])]
    return Request(schema, fillable, readable, reasons, outputs is not None, coded), rows[schema.names]


def _find(names: Sequence[Hashable] | None, header: list[str], role: str) -> list[str] | None:
    if names is None:
        return None
    found = [find_column(name, header, role) for name in ([names] if isinstance(names, str) else names)]
    if not found:
        raise InputError(f"no {role} is named. Name one, or pass None for all of them.")
    return list(dict.fromkeys(found))


def _holds_numbers(dtype: Any) -> bool:
    return (dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype).kind in "iuf"


def _reads_as_category(column: Column, cells: pd.Series, named: bool, most_codes: int) -> bool:
    """Phrases that repeat, or a few integers of which the likeliest is wanted rather than the mean."""
    if column.kind == "text" and named:
        counts = count_texts(cells)
        return len(counts) <= counts.sum() / 2
    if most_codes and column.integer:
        counts = count_texts(cells)
        return len(counts) <= min(most_codes, counts.sum() / 5)
    return False


def _why_not_filled(name: str, ignored: dict[str, str], columns: dict[str, Column], rows: pd.DataFrame) -> str | None:
    if name in ignored:
        reason = ignored[name]
        return f"it is {reason}" + ("; if it is not, give its type in types" if "identifier" in reason else "")
    if rows[name].isna().all():
        return "it has no observed value to learn from"
    if columns[name].kind == "category" and not columns[name].levels:
        return "each of its values belongs to so few people that a model may not store it"
    if columns[name].kind == "text":
        return 'it is free text, which is read but never written; if it is not, give it the type "category" in types'
    return None
