"""Deciding one batch: read its cells by the schema, mend what is safe to mend, and let the suite judge the rest."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from great_expectations.expectations.expectation import Expectation

from dagan.expectations.findings import about_cells, about_columns, about_failure, about_unreadable
from dagan.expectations.running import OF_HEADER, Failure, run_expectations
from dagan.expectations.suite import CENTRAL, CONSTANT, LEVELS, OVERLAP, TYPE, UNIT, load_suite
from dagan.expectations.verdict import Finding, Verdict
from dagan_core.fitting.cores import run_together
from dagan_core.scoring.damage import FILLED_GAPS, FILLED_GAPS_ADVICE, filled_gaps
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import cell_text, distinct, quote
from dagan_core.scoring.parsing.column import Reading
from dagan_core.scoring.schema import Column, Label, Schema
from dagan_core.scoring.spread import Spread

# These see which columns the batch has and what its cells were. All others see coerced values.
_OF_STRUCTURE = (TYPE, "expect_column_values_to_be_in_type_list", *OF_HEADER)
# Among fewer values, the source's own rare ones may be most by chance.
_FEWEST_FOR_LEVELS = 20


@dataclass(frozen=True)
class CheckedBatch:
    """A verdict, and the rows to use: coerced features with sentinels as gaps, then the raw label if there is one.

    A rejected batch has no rows.
    """

    verdict: Verdict
    rows: pd.DataFrame


def check_batch(batch: pd.DataFrame, schema: Schema, suite: dict[str, Any]) -> CheckedBatch:
    """Judge raw rows by a suite's JSON. The batch is not changed."""
    expectations = load_suite(suite)
    try:
        if batch.empty:
            raise InputError("the table has no rows.")
        raw = _with_source_names(batch, schema)
    except InputError as error:
        return CheckedBatch(Verdict(accepted=False, rows=len(batch), cause=str(error)), pd.DataFrame())

    read = run_together(partial(_read, column, raw.get(column.name), len(raw)) for column in schema.columns)
    readings = {name: reading for name, (reading, _) in zip(schema.names, read, strict=True)}
    warnings = [warning for _, warning in read if warning]
    failures = _about_filled_gaps(schema, raw, readings, expectations)
    readings = {column.name: _without_sentinels(column, readings[column.name]) for column in schema.columns}
    rows = schema.assemble(list(readings.values()), batch.index)
    for failure in _failures(expectations, schema, raw, rows, readings):
        name = failure.expectation.configuration.kwargs.get("column")
        rejects = failure.critical and not _is_only_a_shift(failure, rows)
        if failure.expectation.expectation_type == TYPE and name in readings and readings[name].unreadable.any():
            if rejects:
                failures.append(about_unreadable(schema[name], raw[name], readings[name].unreadable, tolerated=False))
        else:
            (failures if rejects else warnings).append(about_failure(failure, raw, rows, rejects))

    failed = {finding.column for finding in failures}
    warnings = [finding for finding in warnings if finding.column is None or finding.column not in failed]
    for column in schema.columns:
        if (unreadable := readings[column.name].unreadable).any() and column.name not in failed:
            warnings.append(about_unreadable(column, raw[column.name], unreadable, tolerated=True))
    warnings += _about_layout(raw, rows, schema)
    if schema.label and schema.label.name in raw:
        rows[schema.label.name] = raw[schema.label.name].array
        warnings += _about_labels(schema.label, raw[schema.label.name])
    return CheckedBatch(Verdict.of(len(batch), failures, warnings), pd.DataFrame() if failures else rows)


def _with_source_names(batch: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    names = [str(name) for name in batch.columns]
    for name, position in schema.locate(batch).items():
        names[position] = name
    return batch.set_axis(names, axis=1)


def _read(column: Column, cells: pd.Series | None, rows: int) -> tuple[Reading, Finding | None]:
    """The column's reading, with a warning if it takes for gaps what the source never wrote for one."""
    if cells is None:
        return column.read_absent(rows), None
    reading = column.read(cells)
    if column.kind == "number" and (chosen := column.is_sentinel(reading.values)).any():
        found = " and ".join(f"{value:.15g}" for value in np.unique(reading.values[chosen])[:5])
        what = f"holds {found}, far outside the source's range,"
        return reading, about_cells(column.name, cells, chosen, what, "They are read as gaps, in predictions too.")
    if column.kind == "category" and (gaps := np.flatnonzero((reading.values < 0) & cells.notna().to_numpy())).size:
        codes, values = distinct(cells.iloc[gaps])
        texts = [text if text and not column.is_own_marker(text) else None for text in map(cell_text, values.tolist())]
        chosen = np.zeros(len(cells), dtype=bool)
        chosen[gaps] = np.array([*map(bool, texts), False])[codes]
        if chosen.any():
            markers = " and ".join(sorted({quote(texts[code]) for code in np.unique(codes[chosen[gaps]])})[:5])
            advice = "That is no value in the source, so they are read as missing."
            return reading, about_cells(column.name, cells, chosen, f"holds {markers}", advice)
    return reading, None


def _without_sentinels(column: Column, reading: Reading) -> Reading:
    sentinels = column.is_sentinel(reading.values)
    return reading._replace(values=np.where(sentinels, np.nan, reading.values)) if sentinels.any() else reading


def _failures(
    expectations: list[Expectation], schema: Schema, raw: pd.DataFrame, rows: pd.DataFrame, readings: dict[str, Reading]
) -> list[Failure]:
    values = {name: _only_used_levels(cells).reset_index(drop=True) for name, cells in (dict(raw) | dict(rows)).items()}
    as_read = {name: values[name] for name in raw}
    for name, reading in readings.items():
        if reading.unreadable.any():
            cells = np.fromiter(reading.values, dtype=object, count=len(raw))
            cells[reading.unreadable] = raw[name].iloc[reading.unreadable].astype(str)
            as_read[name] = pd.Series(cells, dtype=object)

    too_few = {each.name for each in schema.columns if each.rare_share and rows[each.name].count() < _FEWEST_FOR_LEVELS}
    of_structure: list[Expectation] = []
    of_values: list[Expectation] = []
    for expectation in expectations:
        kind, name = expectation.expectation_type, getattr(expectation, "column", "")
        # A column without a value has no type, median or quantiles; and it is a change in missing rates, not a fault.
        if kind == TYPE and name in rows and name not in raw:
            continue
        if kind in (UNIT, OVERLAP) and name in rows and not rows[name].count():
            continue
        if kind == LEVELS and name in too_few and expectation.configuration.severity != "critical":
            continue
        (of_structure if kind.startswith(_OF_STRUCTURE) else of_values).append(expectation)
    return [
        *run_expectations(of_structure, pd.DataFrame(as_read, copy=False)),
        *run_expectations(of_values, pd.DataFrame(values, copy=False)),
    ]


def _only_used_levels(cells: pd.Series) -> pd.Series:
    """Expectations on a column's distinct values would otherwise see every level of the source."""
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return cells
    used = np.bincount(cells.cat.codes.to_numpy(np.int64) + 1, minlength=len(cells.cat.categories) + 1)[1:] > 0
    return cells if used.all() else cells.cat.set_categories(cells.cat.categories[used])


def _is_only_a_shift(failure: Failure, rows: pd.DataFrame) -> bool:
    """Whether a median out of bounds is no sign of another unit."""
    configuration = failure.expectation.configuration
    if configuration.type != UNIT or failure.error or not configuration.meta.get(CENTRAL):
        return False
    low, high = configuration.kwargs.get("min_value"), configuration.kwargs.get("max_value")
    medians = (-np.inf if low is None else low, np.inf if high is None else high)
    spread = Spread(tuple(map(float, configuration.meta[CENTRAL])), medians)
    return not spread.in_another_unit(rows[configuration.kwargs["column"]].to_numpy())


def _about_filled_gaps(
    schema: Schema, raw: pd.DataFrame, readings: dict[str, Reading], expectations: list[Expectation]
) -> list[Finding]:
    allowed = {getattr(each, "column", None) for each in expectations if (each.meta or {}).get(CONSTANT)}
    advice = f'{FILLED_GAPS_ADVICE} If the values are true, add "{CONSTANT}": true to the column\'s meta in the suite.'
    people = schema.people(raw)
    return [
        about_cells(column.name, raw[column.name], filled, FILLED_GAPS, advice)
        for column in schema.columns
        if column.name not in allowed and (filled := filled_gaps(column, readings[column.name], people)) is not None
    ]


def _about_layout(raw: pd.DataFrame, rows: pd.DataFrame, schema: Schema) -> list[Finding]:
    known = {*schema.names, *schema.ignored, *([schema.label.name] if schema.label else [])}
    extra = [name for name in raw.columns if name not in known]
    empty = [name for name in schema.names if name in raw and not rows[name].count()]
    return about_columns(extra, "not in the source, and so ignored") + about_columns(empty, "missing in every row")


def _about_labels(label: Label, cells: pd.Series) -> list[Finding]:
    unknown = label.column.read(cells).values >= len(label.classes)
    what, advice = "has classes that the source never had", "Those rows are used without their labels."
    return [about_cells(label.name, cells, unknown, what, advice)] if unknown.any() else []
