"""Running expectations on a frame, in a Great Expectations context that leaves nothing on disk."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.core.batch_definition import BatchDefinition
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.expectation import Expectation

from dagan.expectations.screening import is_plainly_met
from dagan.expectations.suite import TYPE

EXAMPLES = 5
OF_HEADER = ("expect_column_to_exist", "expect_table_column")
_GROUP_CELLS = 300_000
_GROUP_COLUMNS = 30
# The context holds one batch at a time.
_CONTEXT_LOCK = threading.Lock()
_POSITION = "dagan_position"


@dataclass(frozen=True)
class Failure:
    """An expectation that did not hold. `result` is Great Expectations' own; `error` says why it could not run."""

    expectation: Expectation
    result: dict[str, Any]
    error: str

    @property
    def critical(self) -> bool:
        return self.expectation.configuration.severity == "critical"


def run_expectations(expectations: Sequence[Expectation], frame: pd.DataFrame) -> list[Failure]:
    """The expectations that fail on `frame`, in their order."""
    unsure = [position for position, each in enumerate(expectations) if not is_plainly_met(each, frame)]
    if not unsure:
        return []
    with _CONTEXT_LOCK:
        definition = _batch_definition()

        def failed(positions: Iterable[int], result_format: dict[str, Any]) -> Iterator[tuple[int, Any]]:
            for group, part in _groups({position: expectations[position] for position in positions}, frame):
                # Results come back in another order, so each expectation carries its position.
                tagged = [expectations[position].copy(update={"meta": {_POSITION: position}}) for position in group]
                batch = definition.get_batch({"dataframe": part})
                for result in batch.validate(gx.ExpectationSuite("dagan", tagged), result_format=result_format).results:
                    if not result.success and result.expectation_config:
                        yield result.expectation_config.meta[_POSITION], result

        # Gathering examples doubles the cost, and few expectations fail.
        positions = dict(failed(unsure, {"result_format": "BOOLEAN_ONLY"}))
        results = dict(failed(positions, {"result_format": "SUMMARY", "partial_unexpected_count": EXAMPLES}))
    return [
        Failure(expectations[position], results[position].result, _error(results[position].exception_info))
        for position in sorted(results)
    ]


@cache
def _batch_definition() -> BatchDefinition:
    """One context serves the process: making it costs more than checking a small batch."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("dagan").add_dataframe_asset("batch")
    return asset.add_batch_definition_whole_dataframe("rows")


def _groups(expectations: dict[int, Expectation], frame: pd.DataFrame) -> Iterator[tuple[list[int], pd.DataFrame]]:
    """Positions of expectations, with the part of the frame that they need.

    Great Expectations copies the frame that it is given for each column with gaps. On the whole frame its time would
    grow with the square of the width.
    """
    by_column: dict[str, list[int]] = {}
    of_header, of_table = [], []
    for position, expectation in expectations.items():
        name = getattr(expectation, "column", None)
        kind = expectation.expectation_type
        # Types are checked cell by cell only in a column of objects.
        if kind.startswith(OF_HEADER) or (kind == TYPE and name in frame and frame[name].dtype != object):
            of_header.append(position)
        elif name in frame and not getattr(expectation, "row_condition", None):
            by_column.setdefault(str(name), []).append(position)
        else:
            of_table.append(position)
    names, step = list(by_column), min(_GROUP_CELLS // len(frame) + 1, _GROUP_COLUMNS)
    for start in range(0, len(names), step):
        group = names[start : start + step]
        yield [position for name in group for position in by_column[name]], frame[group]
    if of_header:
        yield of_header, frame.iloc[:0]
    if of_table:
        yield of_table, frame


def _error(info: dict[str, Any]) -> str:
    """The message is at the top, or under the name of the metric that raised."""
    messages = [info.get("exception_message"), *(each["exception_message"] for each in info.values() if _raised(each))]
    return " ".join(str(next(filter(None, messages), "")).split())


def _raised(info: Any) -> bool:
    return hasattr(info, "keys") and bool(info["raised_exception"])
