"""The source from raw rows alone."""

from typing import Any

import pandas as pd

from dagan_core.data.datasets import Source
from dagan_core.data.split_rule import SplitRule
from dagan_core.tables.inference import infer_schema
from dagan_core.tables.settings import TableSettings

FEW_COPIES = 0.01  # of the rows; a time limit


def infer_source(
    frame: pd.DataFrame, label: str, settings: TableSettings, groups: Any = None, inherited: SplitRule | None = None
) -> Source:
    """`Source.prepare`, with a schema that is inferred from each row once: copies make a rare value look common."""
    source = Source.prepare(frame, infer_schema(frame, label, settings), groups, inherited)
    if len(source.rows) >= (1 - FEW_COPIES) * len(frame):
        return source
    return Source.prepare(frame, infer_schema(frame.iloc[source.positions], label, settings), groups, inherited)
