"""Which columns are filled, which are read, and why the others are not."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import count_texts, quote
from dagan_core.scoring.parsing.headers import find_column
from dagan_core.scoring.schema import Column, Kind, Schema
from dagan_core.tables.inference import infer_schema
from dagan_core.tables.settings import TableSettings

MOST_COLUMNS = 2_000
MOST_CODES = 32  # an integer column with no more values than this may hold codes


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
    settings = settings.model_copy(update={"ignore": [*settings.ignore, *(n for n in header if n not in used)]})
    ignored = {find_column(name, header, "column to ignore") for name in settings.ignore}
    schema = infer_schema(table, None, settings)

    kinds: dict[str, Kind] = {}
    for name, (_, cells) in zip(header, table.items(), strict=True):
        if name in given or name in ignored:
            continue
        if name in schema.ignored:
            if name in (readable or []) or name in special:  # taken for an identifier, but asked for
                kinds[name] = "number" if cells.dtype.kind in "iuf" else "text"
        elif name in (outputs or header) and _reads_as_category(schema[name], cells, outputs is not None, exact):
            kinds[name] = "category"
    if kinds:
        schema = infer_schema(table, None, settings.model_copy(update={"types": given | kinds}))

    rows = schema.coerce(table)
    reasons = {name: reason for name in outputs or header if (reason := _why_not_filled(name, schema, rows))}
    if outputs and reasons:
        raise InputError(" ".join(f"column {quote(name)} cannot be filled: {why}." for name, why in reasons.items()))
    fillable = [name for name in outputs or header if name not in reasons]
    if not fillable:
        raise InputError("no column can be filled. " + " ".join(f"{quote(n)}: {why}." for n, why in reasons.items()))
    readable = [name for name in schema.names if name in (readable or header) and rows[name].notna().any()]
    kept = tuple(column for column in schema.columns if column.name in (*fillable, *readable))
    schema = replace(schema, columns=kept, ignored={n: "not read" for n in header if n not in (*fillable, *readable)})
    dtypes = dict(zip(header, table.dtypes, strict=True))
    coded = [name for name in fillable if schema[name].kind == "category" and _holds_numbers(dtypes[name])]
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


def _reads_as_category(column: Column, cells: pd.Series, named: bool, exact: bool) -> bool:
    """Phrases that repeat, or integer codes that must be exactly right."""
    if column.kind == "text" and named:
        counts = count_texts(cells)
        return len(counts) <= counts.sum() / 2
    if exact and column.integer:
        counts = count_texts(cells)
        return len(counts) <= min(MOST_CODES, counts.sum() / 5)
    return False


def _why_not_filled(name: str, schema: Schema, rows: pd.DataFrame) -> str | None:
    if name in schema.ignored:
        reason = schema.ignored[name]
        return f"it is {reason}" + ("; if it is not, give its type in types" if "identifier" in reason else "")
    if rows[name].isna().all():
        return "it has no observed value to learn from"
    if schema[name].kind == "category" and not schema[name].levels:
        return "each of its values belongs to so few people that a model may not store it"
    if schema[name].kind == "text":
        return 'it is free text, which is read but never written; if it is not, give it the type "category" in types'
    return None
