"""Failed expectations and the reader's own observations, in words for the person on call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dagan.expectations import suite
from dagan.expectations.running import EXAMPLES, Failure
from dagan.expectations.verdict import Finding
from dagan_core.scoring.damage import OTHER_UNIT
from dagan_core.scoring.parsing.cells import cell_text, quote, row_name
from dagan_core.scoring.parsing.headers import list_names
from dagan_core.scoring.schema import Column
from dagan_core.scoring.spread import CENTRAL_QUANTILES


def about_cells(name: str, cells: pd.Series, chosen: np.ndarray, what: str, advice: str) -> Finding:
    """A finding about the raw `cells` that are `chosen` (rows,)."""
    return _about_rows(name, cells, np.flatnonzero(chosen)[:EXAMPLES].tolist(), int(chosen.sum()), what, advice)


def about_unreadable(column: Column, cells: pd.Series, unreadable: np.ndarray, tolerated: bool) -> Finding:
    """A finding about cells that are not of the column's kind."""
    what = f"holds text that is no {column.kind}"
    if tolerated:
        return about_cells(column.name, cells, unreadable, what, "The suite allows that, so they are read as gaps.")
    finding = about_cells(column.name, cells, unreadable, what, "")
    return finding.model_copy(update={"message": column.complaint(cells, unreadable)})


def about_columns(names: Sequence[str], what: str) -> list[Finding]:
    """One finding about whole columns, if there are any."""
    if not names:
        return []
    subject = f"column {quote(names[0])} is" if len(names) == 1 else f"{len(names):,} columns are"
    listed = f": {list_names(names, most=50)}" if len(names) > 1 else ""
    # A file without a header has its first row for names.
    finding = Finding(message=f"{subject} {what}{listed}.", summary=f"{len(names):,} of the columns: {what}.")
    return [finding.model_copy(update={"column": names[0]}) if len(names) == 1 else finding]


def about_failure(failure: Failure, raw: pd.DataFrame, rows: pd.DataFrame, rejects: bool) -> Finding:
    """A finding about a failed expectation. `raw` and `rows` are the batch as written and as coerced."""
    configuration = failure.expectation.configuration
    kind, wanted, result = configuration.type, configuration.kwargs, failure.result
    name = wanted.get("column")
    subject = f"column {quote(name)}" if name else "the batch"
    if failure.error:
        summary = f"{kind} could not be checked on {subject}"
        return Finding(column=name, message=f"{summary}: {failure.error}", summary=f"{summary}.")
    if kind == suite.COLUMNS and (absent := result.get("details", {}).get("mismatched", {}).get("missing")):
        return about_columns(absent, "absent" if rejects else "absent, and so missing in every row")[0]

    limits = f"{_shown(wanted.get('min_value', '...'))} to {_shown(wanted.get('max_value', '...'))}"
    if name and name in raw and result.get("unexpected_count"):
        wording = {suite.RANGE: f"lies outside {limits}", suite.LEVELS: "has values that the suite does not list"}
        positions = result.get("partial_unexpected_index_list") or []
        return _about_rows(
            name, raw[name], positions, result["unexpected_count"], wording.get(kind, f"fails {kind}"), ""
        )

    observed = result.get("observed_value")
    if kind == suite.UNIT and suite.CENTRAL in configuration.meta:
        what = OTHER_UNIT if rejects else "has shifted"
        advice = " Convert it to the source's unit, or widen that expectation in the suite." if rejects else ""
        positions = np.flatnonzero(rows[name].notna())
        return Finding(
            column=name,
            count=len(positions),
            message=f"{subject} {what}: its median is {_shown(observed)}, and the suite allows {limits}.{advice}",
            summary=f"{subject} {what}: its median is outside {limits}.{advice}",
            examples=_examples(raw[name], positions[:EXAMPLES].tolist()),
        )
    if kind == suite.OVERLAP and list(wanted["quantile_ranges"]["quantiles"]) == CENTRAL_QUANTILES:
        summary = f"{subject} has shifted: its central 90% does not overlap the source's"
        low, high = map(_shown, result["observed_value"]["values"])
        message = f"{summary} ({low} to {high} in the batch)."
        return Finding(column=name, count=int(rows[name].count()), message=message, summary=f"{summary}.")
    summary = f"{subject} fails {kind}"
    found = "" if observed is None else f" (found {quote(_shown(observed))})"
    count = result.get("unexpected_count") or 0
    return Finding(column=name, count=count, message=f"{summary}{found}.", summary=f"{summary}.")


def _about_rows(name: str, cells: pd.Series, positions: list[int], count: int, what: str, advice: str) -> Finding:
    examples = _examples(cells, positions)
    start = f"column {quote(name)} {what} in {count:,} of {len(cells):,} rows"
    first = f" ({examples[0]})" if examples else ""
    return Finding(
        column=name,
        count=count,
        message=f"{start}{first}. {advice}".strip(),
        summary=f"{start}. {advice}".strip(),
        examples=examples,
    )


def _examples(cells: pd.Series, positions: list[int]) -> list[str]:
    return [f"{row_name(cells.index, row)}: {quote(cell_text(cells.iloc[row]) or '')}" for row in positions]


def _shown(value: Any) -> str:
    return f"{value:,.7g}" if isinstance(value, float) else str(value)
