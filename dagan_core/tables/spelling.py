"""Writing coerced values back among raw cells, in their column's own type and spelling."""

import datetime as dt
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from dagan_core.scoring.parsing.cells import TRUTH, cell_text
from dagan_core.scoring.parsing.column import Column
from dagan_core.scoring.parsing.dates import DateStyle, zone_of
from dagan_core.scoring.parsing.numerals import PLAIN
from dagan_core.tables.date_templates import spell_date

_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")
_DAY_SECONDS = 86_400


def spell(column: Column, values: pd.Series) -> pd.Series:
    """Coerced values as text in the source's own spelling; gaps stay gaps."""
    codes, unique = pd.factorize(values)
    texts = np.array([*(_spell_value(column, value) for value in unique.tolist()), None], dtype=object)
    return pd.Series(texts[codes], index=values.index, name=values.name, dtype="str")


def to_grain(column: Column, values: pd.Series) -> pd.Series:
    """The nearest coerced values that the column could hold: with its decimals, in whole minutes, in whole days."""
    if column.kind == "date":
        return _dates_to_grain(column.date_style, pd.to_datetime(values))
    if column.kind != "number":
        return values
    if column.style.clock in ("minutes", "am/pm") and column.integer:
        values = (values / 60).round() * 60
    # Unless the source's clock shows more hours than a day has, these are times of day.
    if column.style.clock in ("minutes", "seconds", "am/pm") and column.bounds and column.bounds[1] <= 90_000:
        values = values.clip(column.bounds[0], _DAY_SECONDS - (1 if column.style.clock == "seconds" else 60))
    return values.round() if column.integer else column.style.round(values)


def fill_cells(column: Column, cells: pd.Series, values: pd.Series) -> pd.Series:
    """Raw `cells`, replaced wherever the coerced `values` (rows,) are not missing, in their type or spelling."""
    chosen = values.notna().to_numpy()
    if not chosen.any():
        return cells
    if isinstance(cells.dtype, pd.CategoricalDtype):
        fresh = _like(column, pd.Series(cells.cat.categories), to_grain(column, values[chosen]))
        result = cells.cat.add_categories([each for each in fresh.unique() if each not in cells.cat.categories])
        result.iloc[np.flatnonzero(chosen)] = fresh.to_numpy(dtype=object)
        return result
    fresh = _like(column, cells, to_grain(column, values[chosen]))
    filled = cells.to_numpy(dtype=object, copy=True)
    filled[chosen] = fresh.to_numpy(dtype=object)
    result = pd.Series(filled, index=cells.index, name=cells.name, dtype=object)
    if cells.dtype.kind in "iu" and fresh.dtype.kind == "f":
        return result.astype("Float64")
    if cells.dtype.kind in "fiubM" and isinstance(fresh.dtype, pd.StringDtype):
        return result.infer_objects()
    if cells.dtype.kind == "f" and fresh.dtype.kind in "bM":
        return result.infer_objects()
    return result.astype(cells.dtype)


def _like(column: Column, cells: pd.Series, values: pd.Series) -> pd.Series:
    """Coerced values, none missing, in the Python type that `cells` hold."""
    observed = cells.dropna()
    held = pd.api.types.infer_dtype(observed.iloc[:1_000].astype(object))
    if held == "string" or isinstance(cells.dtype, pd.StringDtype):
        return spell(column, values)
    if column.kind == "number":
        return _numbers_like(column, cells, held, values)
    if column.kind == "date":
        return _dates_like(column, cells, held, values)
    if column.kind == "boolean":
        return values if held in _NUMERIC else values.astype(bool)
    texts = spell(column, values)
    # A level is text, so one of the column's own cells shows its type best: a band, a decimal, a date.
    examples = observed[~observed.astype(str).duplicated().to_numpy()]
    own = dict(zip(column.read(examples).values.tolist(), examples.tolist(), strict=True))
    found = [own.get(code) if code < len(column.levels) else None for code in column.read(texts).values.tolist()]
    if held not in ("integer", "floating", "mixed-integer-float") and all(cell is not None for cell in found):
        return pd.Series(found, dtype=object)
    if held == "boolean" or cells.dtype.kind == "b":
        return texts.str.lower().map(TRUTH)
    if held in _NUMERIC and texts.str.fullmatch(PLAIN).all():
        return texts.map(Decimal) if held == "decimal" else pd.to_numeric(texts)
    return texts


def _numbers_like(column: Column, cells: pd.Series, held: str, values: pd.Series) -> pd.Series:
    if held.startswith("timedelta") or cells.dtype.kind == "m":
        return pd.to_timedelta((values * 1e6).round().astype("int64"), unit="us")
    if held == "time":
        return values.map(lambda seconds: (dt.datetime.min + dt.timedelta(seconds=seconds % _DAY_SECONDS)).time())
    if held == "decimal":
        exponents = [cell.as_tuple().exponent for cell in cells.dropna().iloc[:1_000] if cell.is_finite()]
        places = max(-min(exponents, default=0), 0)
        return values.map(lambda number: Decimal(f"{number:.{places}f}"))
    if held in _NUMERIC or (held == "empty" and not column.style.clock):
        whole = held == "integer" or cells.dtype.kind in "iu"
        return values.astype("int64") if whole and (values % 1 == 0).all() else values
    return spell(column, values)


def _dates_like(column: Column, cells: pd.Series, held: str, values: pd.Series) -> pd.Series:
    style = column.date_style
    untyped = held == "empty" and cells.dtype.kind != "M" and not isinstance(cells.dtype, pd.PeriodDtype)
    if style.digits and (held in _NUMERIC or untyped):
        return pd.to_numeric(spell(column, values))
    if style.template and untyped:
        return spell(column, values)
    if held == "date":
        return values.dt.date
    if isinstance(cells.dtype, pd.PeriodDtype):
        return values.dt.to_period(cells.dtype.freq)
    zone = zone_of(cells) or next((getattr(cell, "tzinfo", None) for cell in cells.dropna().iloc[:1]), None)
    if zone is None:
        return values
    # When the clocks change, an hour is skipped or comes twice.
    local = values.dt.tz_localize(style.tzinfo, ambiguous=np.zeros(len(values), bool), nonexistent="shift_forward")
    return local.dt.tz_convert(zone)


def _dates_to_grain(style: DateStyle, moments: pd.Series) -> pd.Series:
    if not style.grain:
        return moments
    time_of_day = pd.Timedelta(seconds=style.time_of_day)
    if style.grain != "month":
        return (moments - time_of_day).dt.round(style.grain) + time_of_day
    months = (moments + pd.Timedelta(days=15)).to_numpy().astype("datetime64[M]").astype("datetime64[us]")
    return pd.Series(months, index=moments.index) + time_of_day


def _spell_value(column: Column, value: Any) -> str | None:
    if column.kind == "number":
        return column.style.spell(round(value) if column.integer else value)
    if column.kind == "boolean":
        return (column.levels or ("False", "True"))[int(value)]
    if column.kind == "date" and column.date_style.template:
        return spell_date(column.date_style, value)
    if column.kind == "date" and (pattern := column.date_style.digits or column.date_format):
        return str(value.strftime(pattern))
    return cell_text(value)
