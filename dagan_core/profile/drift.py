"""Whether a new batch's gaps differ, significantly and materially, from those last trained on.

Every kind of change is measured in one unit, the share of rows that it touches, against one threshold.
"""

import base64
import io
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import ndtr

from dagan_core.profile.sampling import centred, mid_ranks, sample_values
from dagan_core.profile.significance import ALPHA, rates_differ

MATERIAL = 0.1
"""The smallest change that is worth a training, as a share of rows."""

_QUANTILES = np.arange(1, 40) / 40
_FEWEST_VALUES = 20
_COLUMNS_NAMED = 3

Aspect = Literal["columns", "rate", "together", "values"]


class Pattern(BaseModel):
    """A summary of a table's gaps. It holds no row: only shares, and the quantiles of columns that have gaps.

    `quantiles[column]` pairs values with the share of observed values at or below each. `pairs` packs an array of
    percentages, shape (3, columns, columns), from `sampled` rows: how often columns i and j are both missing; how far
    i's gaps lean to j's low or high values; and how far to j's middle or its ends.
    """

    format_version: Literal[1] = 1
    rows: int
    sampled: int
    rates: dict[str, float]
    quantiles: dict[str, list[tuple[float, float]]]
    pairs: str


class PatternChange(BaseModel):
    """The verdict on a batch. `aspect` and `columns`, most changed first, say where the pattern differs."""

    changed: bool
    reason: str
    aspect: Aspect | None = None
    columns: list[str] = []


def summarise_pattern(rows: pd.DataFrame) -> Pattern:
    """Summarise the coerced feature columns of a batch, or of all the rows that a target was trained on."""
    values = sample_values(rows)
    missing = np.isnan(values).astype(np.float32)
    # Dates move on with every batch, which says nothing about gaps.
    dated = np.array([dtype.kind == "M" for dtype in rows.dtypes], dtype=bool)
    angles = np.pi * mid_ranks(values)
    # Scaled so that moving random gaps to one end of a column reads about the share of rows that they leave.
    leans = [missing.T @ centred(np.cos(waves * angles)) * np.pi / 4 for waves in (1, 2)]
    pairs = np.stack([missing.T @ missing, *leans]) / max(len(values), 1)

    quantiles = {}
    for name, column, is_date in zip(rows.columns, values.T, dated, strict=True):
        observed = np.sort(column[~np.isnan(column)])
        if _FEWEST_VALUES <= len(observed) < len(column) and not is_date:
            points = np.unique(np.quantile(observed, _QUANTILES))
            shares = np.searchsorted(observed, points, side="right") / len(observed)
            quantiles[str(name)] = list(zip(points.tolist(), shares.round(3).tolist(), strict=True))
    return Pattern(
        rows=len(rows),
        sampled=len(values),
        rates={str(name): column.isna().sum() / max(len(rows), 1) for name, column in rows.items()},
        quantiles=quantiles,
        pairs=_pack(pairs),
    )


def pattern_changed(trained: Pattern, batch: Pattern) -> PatternChange:
    """Test the rates, then which columns go missing together, then which values the gaps fall on."""
    if list(trained.rates) != list(batch.rates):
        return PatternChange(changed=True, aspect="columns", reason="the table's columns changed")
    if trained.rows and batch.rows:
        for test in (_rates, _together, _leans, _own_values):
            if change := test(trained, batch):
                return change
    return PatternChange(changed=False, reason="its gaps match those last trained on")


def _rates(trained: Pattern, batch: Pattern) -> PatternChange | None:
    before, after = _rate_array(trained), _rate_array(batch)
    found = _findings(np.abs(after - before), rates_differ(before, trained.rows, after, batch.rows))
    if not len(found):
        return None
    names = list(batch.rates)
    parts = [f'"{names[at]}" is missing in {after[at]:.0%} of rows (was {before[at]:.0%})' for (at,) in found]
    return _change("rate", parts, [names[at] for (at,) in found])


def _together(trained: Pattern, batch: Pattern) -> PatternChange | None:
    before, after = _unpack(trained.pairs)[0], _unpack(batch.pairs)[0]
    # Two rates that each move by too little to matter must not add up to a change in their pairing.
    moved = np.abs(np.diag(after) - np.diag(before))
    size = np.triu(np.abs(after - before) - np.minimum.outer(moved, moved), k=1)
    # Shares are stored to a percent, and a rare pair rounded down to 0 would make one such row look impossible.
    nearest = np.clip(after, before - 0.005, before + 0.005)
    found = _findings(size, rates_differ(nearest, trained.sampled, after, batch.sampled))
    if not len(found):
        return None
    names = list(batch.rates)
    parts = [
        f'"{names[i]}" and "{names[j]}" are missing together in {after[i, j]:.0%} of rows (was {before[i, j]:.0%})'
        for i, j in found
    ]
    return _change("together", parts, [names[at] for at in found.ravel()])


def _leans(trained: Pattern, batch: Pattern) -> PatternChange | None:
    change = _unpack(batch.pairs)[1:] - _unpack(trained.pairs)[1:]
    rate = _pooled_rates(trained, batch)
    # A cosine of ranks has a variance of 1/2, and at most 1 where values tie.
    variance = rate * (1 - rate) * (np.pi / 4) ** 2 * (1 / trained.sampled + 1 / batch.sampled)
    p_values = 2 * ndtr(-np.abs(change).max(axis=0) / np.sqrt(np.maximum(variance, 1e-12))[:, None])
    found = _findings(np.hypot(*change), 2 * p_values)
    if not len(found):
        return None
    names = list(batch.rates)
    parts = [f'the gaps in "{names[i]}" moved to other values of "{names[j]}"' for i, j in found]
    return _change("values", parts, [names[i] for i, _ in found])


def _own_values(trained: Pattern, batch: Pattern) -> PatternChange | None:
    """A Kolmogorov-Smirnov test of observed values, counting no more of a difference than the gaps could make."""
    names, rate = list(batch.rates), _pooled_rates(trained, batch)
    distance = np.array([_distance(trained.quantiles.get(name), batch.quantiles.get(name)) for name in names])
    effective = (1 - rate) / (1 / trained.sampled + 1 / batch.sampled)
    found = _findings(np.minimum(distance * (1 - rate), rate), 2 * np.exp(-2 * effective * distance**2))
    if not len(found):
        return None
    parts = [f'"{names[at]}" shows other values at the same missing rate' for (at,) in found]
    return _change("values", parts, [names[at] for (at,) in found])


def _distance(first: list[tuple[float, float]] | None, second: list[tuple[float, float]] | None) -> float:
    """The least that two distribution functions can differ by, each being known only at its own points."""
    if not first or not second:
        return 0.0
    gaps = [0.0]
    for one, other in ((first, second), (second, first)):
        (points, shares), (other_points, other_shares) = np.transpose(one), np.transpose(other)
        at_most = np.append(other_shares, 1)[np.searchsorted(other_points, points)]
        gaps.append((shares - at_most).max())
        at_least = np.append(0, other_shares)[np.searchsorted(other_points, points, side="right")]
        gaps.append((at_least - shares).max())
    return max(gaps)


def _findings(size: np.ndarray, p_values: np.ndarray) -> np.ndarray:
    """Indices of the changes that are both material and significant among so many, largest first."""
    found = (size.round(6) >= MATERIAL) & (p_values < ALPHA / p_values.size)
    return np.argwhere(found)[np.argsort(-size[found], kind="stable")]


def _change(aspect: Aspect, parts: list[str], columns: list[str]) -> PatternChange:
    more = f"; and {len(parts) - _COLUMNS_NAMED} more" if len(parts) > _COLUMNS_NAMED else ""
    reason = "; ".join(parts[:_COLUMNS_NAMED]) + more
    return PatternChange(changed=True, aspect=aspect, reason=reason, columns=list(dict.fromkeys(columns)))


def _rate_array(pattern: Pattern) -> np.ndarray:
    return np.array(list(pattern.rates.values()))


def _pooled_rates(trained: Pattern, batch: Pattern) -> np.ndarray:
    return (_rate_array(trained) * trained.rows + _rate_array(batch) * batch.rows) / (trained.rows + batch.rows)


def _pack(shares: np.ndarray) -> str:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, percent=np.round(100 * shares).astype(np.int8))
    return base64.b64encode(buffer.getvalue()).decode("ascii")


def _unpack(packed: str) -> np.ndarray:
    return np.load(io.BytesIO(base64.b64decode(packed)))["percent"] / 100
