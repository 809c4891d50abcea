"""Writing coerced values back among raw cells, in their column's own type and spelling."""

from typing import Any

import numpy as np
import pandas as pd

from dagan_core.scoring.parsing.cells import TRUTH, cell_text
from dagan_core.scoring.parsing.column import Column
from dagan_core.scoring.parsing.numerals import PLAIN


def spell(column: Column, values: pd.Series) -> pd.Series:
    """Coerced values as text in the source's own spelling; gaps stay gaps."""
    codes, unique = pd.factorize(values)
    texts = np.array([*(_spell_value(column, value) for value in unique.tolist()), None], dtype=object)
    return pd.Series(texts[codes], index=values.index, name=values.name, dtype="str")


def fill_cells(column: Column, cells: pd.Series, values: pd.Series) -> pd.Series:
    """Raw `cells`, replaced wherever the coerced `values` (rows,) are not missing, in their type or spelling."""
    chosen = values.notna().to_numpy()
    if not chosen.any():
        return cells
    stored = pd.Series(cells.cat.categories) if isinstance(cells.dtype, pd.CategoricalDtype) else cells
    fresh = _like(column, stored, values[chosen])
    filled = cells.to_numpy(dtype=object, copy=True)
    filled[chosen] = fresh.to_numpy(dtype=object)
    result = pd.Series(filled, index=cells.index, name=cells.name, dtype=object)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        added = pd.Index(fresh.unique()).difference(cells.cat.categories)
        return result.astype(cells.cat.add_categories(added).dtype)
    if cells.dtype.kind in "iu" and fresh.dtype.kind == "f":
        return result.astype("Float64")
    if cells.dtype.kind in "fiubM" and isinstance(fresh.dtype, pd.StringDtype):
        return result.infer_objects()
    if cells.dtype.kind == "f" and fresh.dtype.kind in "bM":
        return result.infer_objects()
    return result.astype(cells.dtype)


def _like(column: Column, cells: pd.Series, values: pd.Series) -> pd.Series:
    """Coerced values, none missing, in the Python type that `cells` hold."""
    held = pd.api.types.infer_dtype(cells)
    numeric = held in ("integer", "floating", "mixed-integer-float", "decimal")
    if column.kind == "number" and (numeric or held == "empty"):
        values = values.round() if column.integer else column.style.round(values)
        return values.astype("int64") if held == "integer" and (values % 1 == 0).all() else values
    if column.kind == "boolean" and held != "string":
        return values if numeric and cells.notna().any() else values.astype(bool)
    if column.kind == "date" and held != "string":
        zone = getattr(cells.dtype, "tz", None)
        if held == "date":
            return values.dt.date
        return values.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else values
    texts = spell(column, values)
    if held == "boolean":
        return texts.str.lower().map(TRUTH)
    if numeric and cells.notna().any() and texts.str.fullmatch(PLAIN).all():
        return pd.to_numeric(texts)
    return texts


def _spell_value(column: Column, value: Any) -> str | None:
    if column.kind == "number":
        return column.style.spell(round(value) if column.integer else value)
    if column.kind == "boolean":
        return (column.levels or ("False", "True"))[int(value)]
    if column.kind == "date" and column.date_format:
        return str(value.strftime(column.date_format))
    return cell_text(value)
