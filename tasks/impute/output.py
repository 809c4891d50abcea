"""The table that `dagan impute` writes: the filled rows, and the columns that `mark` and `draws` add."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dagan.tasks.config.impute_settings import ImputeSettings

if TYPE_CHECKING:
    from dagan_core.imputation import Filling

MARK_COLUMN, DRAW_COLUMN = "dagan_filled", "dagan_draw"


def added_columns(settings: ImputeSettings) -> list[str]:
    return [name for name, asked in ((MARK_COLUMN, settings.mark), (DRAW_COLUMN, settings.draws)) if asked]


def as_output(fillings: "list[Filling]", settings: ImputeSettings) -> Iterator[pd.DataFrame]:
    """One table for each draw, or the only one."""
    marks = {MARK_COLUMN: _marks(fillings[0].cells)} if settings.mark else {}
    for number, filling in enumerate(fillings, 1):
        yield filling.table.assign(**marks, **({DRAW_COLUMN: number} if settings.draws else {}))


def _marks(filled: pd.DataFrame) -> np.ndarray:
    """(rows,) the filled columns' names as a JSON list, which no name can confuse and no spreadsheet computes."""
    names = filled.columns.astype(str).to_numpy(object)
    patterns, which = np.unique(filled.to_numpy(bool), axis=0, return_inverse=True)
    return np.array([json.dumps(names[pattern].tolist(), ensure_ascii=False) for pattern in patterns], object)[which]
