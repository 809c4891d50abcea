"""A bounded sample of a coerced table, with columns of every kind as ordered numbers."""

import numpy as np
import pandas as pd

_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2_000_000, 4_000, 20_000  # limits on time and memory
_CATEGORIES = 32


def sample_rows(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """At most `most` rows, the same ones for the same table."""
    return rows if len(rows) <= most else rows.iloc[np.random.default_rng(0).choice(len(rows), most, replace=False)]


def sample_values(rows: pd.DataFrame) -> np.ndarray:
    """Sampled rows as floats, shape (sample, columns), NaN where missing. Wide tables give fewer rows.

    A category is its place by frequency in the source, rare ones sharing the last; a text is its length.
    """
    width = rows.shape[1]
    sample = sample_rows(rows, int(np.clip(_CELLS // max(width, 1), _FEWEST_ROWS, _MOST_ROWS)))
    values = np.empty(sample.shape, order="F")
    for position, (_, column) in enumerate(sample.items()):
        values[:, position] = np.where(column.isna(), np.nan, _ordered(column))
    return values


def _ordered(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.minimum(column.cat.codes.to_numpy(), _CATEGORIES)
    if column.dtype.kind == "M":
        return column.to_numpy(dtype="datetime64[s]").astype(np.int64)
    if column.dtype.kind == "O":
        column = column.astype("str").str.len()
    return column.to_numpy(dtype=float, na_value=np.nan)


def mid_ranks(values: np.ndarray) -> np.ndarray:
    """Each cell's place among its column's observed values, in (0, 1), shape (rows, columns). Ties share the middle."""
    ranks = np.full_like(values, np.nan)
    for position, column in enumerate(values.T):
        observed = ~np.isnan(column)
        _, which, counts = np.unique(column[observed], return_inverse=True, return_counts=True)
        ranks[observed, position] = (counts.cumsum() - counts / 2)[which] / len(which)
    return ranks


def centred(scores: np.ndarray) -> np.ndarray:
    """Columns less their observed mean, with 0 for NaN, so that a product of two gives a covariance."""
    observed = ~np.isnan(scores)
    means = np.nansum(scores, axis=0) / np.maximum(observed.sum(axis=0), 1)
    return np.where(observed, scores - means, 0).astype(np.float32)


def correlations(scores: np.ndarray) -> np.ndarray:
    """Correlations between columns, shape (columns, columns): shrunk by gaps, and 0 for a constant and the diagonal."""
    deviations = centred(scores)
    unit = deviations / np.maximum(np.linalg.norm(deviations, axis=0), 1e-6)
    result: np.ndarray = (unit.T @ unit).astype(float)
    np.fill_diagonal(result, 0)
    return result
