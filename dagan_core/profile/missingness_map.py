"""A picture of where a table's gaps fall."""

import numpy as np
import pandas as pd

from dagan_core.profile.results import MissingnessMap
from dagan_core.profile.sampling import sample_rows

_ROWS = 120


def map_missingness(rows: pd.DataFrame) -> MissingnessMap:
    """Every column's missing rate, and its gaps along a small sample of rows."""
    missing = sample_rows(rows, _ROWS).isna().to_numpy(dtype=bool)
    # One fixed order, the emptiest rows first, so that like patterns give like pictures.
    missing = missing[np.lexsort([*missing.T[::-1], missing.sum(axis=1)])[::-1]]
    return MissingnessMap(
        rows=len(missing),
        rates={str(name): column.isna().sum() / max(len(rows), 1) for name, column in rows.items()},
        runs={str(name): _runs(column) for name, column in zip(rows.columns, missing.T, strict=True)},
    )


def _runs(missing: np.ndarray) -> list[int]:
    turns = np.flatnonzero(np.diff(missing, prepend=True))
    return np.diff(turns, prepend=0, append=len(missing)).tolist()
