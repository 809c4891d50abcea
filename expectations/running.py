"""Running expectations on a frame, in a Great Expectations context that leaves nothing on disk."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.expectation import Expectation

EXAMPLES = 5
# A new context makes itself the process's current one.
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
    if not expectations:
        return []
    with _CONTEXT_LOCK:
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas("dagan").add_dataframe_asset("batch")
        batch = asset.add_batch_definition_whole_dataframe("rows").get_batch({"dataframe": frame})

        def failed(positions: Sequence[int], result_format: dict[str, Any]) -> dict[int, Any]:
            # Results come back in another order, so each expectation carries its position.
            tagged = [expectations[position].copy(update={"meta": {_POSITION: position}}) for position in positions]
            results = batch.validate(gx.ExpectationSuite("dagan", tagged), result_format=result_format).results
            return {each.expectation_config.meta[_POSITION]: each for each in results if not each.success}

        # Gathering examples doubles the cost, and few expectations fail.
        positions = list(failed(range(len(expectations)), {"result_format": "BOOLEAN_ONLY"}))
        detailed = failed(positions, {"result_format": "SUMMARY", "partial_unexpected_count": EXAMPLES})
    return [
        Failure(expectations[position], result.result, _error(result.exception_info))
        for position, result in sorted(detailed.items())
    ]


def _error(info: dict[str, Any]) -> str:
    """The message is at the top, or under the name of the metric that raised."""
    messages = [info.get("exception_message"), *(each["exception_message"] for each in info.values() if _raised(each))]
    return " ".join(str(next(filter(None, messages), "")).split())


def _raised(info: Any) -> bool:
    return hasattr(info, "keys") and bool(info["raised_exception"])
