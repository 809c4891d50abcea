"""The suite that the source implies, as Great Expectations' own JSON. It holds stock expectations only."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.privacy import round_range
from dagan_core.scoring.schema import Column, Schema
from dagan_core.scoring.spread import CENTRAL_QUANTILES, Spread

if TYPE_CHECKING:
    from great_expectations.expectations.expectation import Expectation

COLUMNS = "expect_table_columns_to_match_set"
TYPE = "expect_column_values_to_be_of_type"
LEVELS = "expect_column_values_to_be_in_set"
RANGE = "expect_column_values_to_be_between"
OVERLAP = "expect_column_quantile_values_to_be_between"
UNIT = "expect_column_median_to_be_between"
# In the `meta` of a UNIT expectation: the source's central 90%. No stock expectation fails only if two things do.
CENTRAL = "only_warn_if_overlapping"
# In the `meta` of any expectation on a column: true accepts a constant that seems to stand for gaps there.
CONSTANT = "allow_constant"

_TYPES = {"number": "float64", "boolean": "float64", "date": "datetime64"}
# A longer list is no use to edit, and values that the source never had are normal in such a column.
_MOST_LEVELS = 200
_NOTES = (
    "Derived by DAGAN from the source. A failed expectation rejects the batch if its severity is critical, and is "
    "reported otherwise. Edit, add or remove expectations, and pass the file back with --suite."
)


def derive_suite(source: pd.DataFrame, schema: Schema) -> dict[str, Any]:
    """The suite for batches that should be like `source`, raw or coerced. The same source gives the same JSON.

    Nothing in it speaks of missing rates: a change in those is what DAGAN adapts to. Its numbers are rounded.
    """
    expectations = [_expect(COLUMNS, "warning", column_set=schema.names, exact_match=False)]
    for column, reading in zip(schema.columns, schema.read(source), strict=True):
        if column.kind in _TYPES:
            expectations.append(_expect(TYPE, "critical", column=column.name, type_=_TYPES[column.kind]))
        if column.kind == "category" and 0 < len(column.levels) <= _MOST_LEVELS:
            expectations += _about_levels(column)
        if column.kind == "number" and len(numbers := reading.values[~np.isnan(reading.values)]):
            expectations += _about_numbers(column, numbers)
    return {"name": "dagan", "notes": _NOTES, "expectations": expectations, "meta": {}}


def _about_levels(column: Column) -> list[dict[str, Any]]:
    listed = {"column": column.name, "value_set": list(column.levels)}
    if not column.rare_share:
        return [_expect(LEVELS, "warning", **listed)]
    # The source's own rare values are not listed, so only a batch with many more of them is worth a word.
    mostly = round(0.8 - 2 * column.rare_share, 2)
    return [_expect(LEVELS, "warning", **listed, mostly=mostly)] if mostly > 0.3 else []


def _about_numbers(column: Column, numbers: np.ndarray) -> list[dict[str, Any]]:
    least, greatest = round_range(float(numbers.min()), float(numbers.max()))
    # A like batch has about 2 in n values outside the range of n.
    mostly = round(max(0.5, 0.99 - 6 / len(numbers)), 2)
    expectations = [_expect(RANGE, "warning", column=column.name, min_value=least, max_value=greatest, mostly=mostly)]
    spread = Spread.fit(numbers)
    if spread.central:
        low, high = spread.central
        overlap = {"quantiles": CENTRAL_QUANTILES, "value_ranges": [[None, high], [low, None]]}
        expectations.append(_expect(OVERLAP, "warning", column=column.name, quantile_ranges=overlap))
    if spread.medians:
        unit = _expect(UNIT, "critical", column=column.name, min_value=spread.medians[0], max_value=spread.medians[1])
        expectations.append({**unit, "meta": {CENTRAL: list(spread.central)}})
    return expectations


def _expect(kind: str, severity: str, **kwargs: Any) -> dict[str, Any]:
    return {"type": kind, "kwargs": kwargs, "meta": {}, "severity": severity}


def load_suite(suite: Any) -> list["Expectation"]:
    """The expectations of a suite's JSON. One that is wrong is refused; Great Expectations would leave it out."""
    from great_expectations.exceptions import GreatExpectationsError
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    if not isinstance(suite, dict) or not isinstance(suite.get("expectations"), list):
        raise InputError('this is not a suite: expected a JSON object with a list under "expectations".')
    expectations = []
    for number, stored in enumerate(suite["expectations"], 1):
        try:
            expectation = ExpectationConfiguration(**stored).to_domain_obj()
            if central := (expectation.meta or {}).get(CENTRAL):
                _low, _high = map(float, central)
        except (GreatExpectationsError, TypeError, ValueError) as error:
            reason = " ".join(str(error).split())
            raise InputError(f"expectation {number} of the suite is not valid: {reason}") from error
        expectations.append(expectation)
    return expectations
