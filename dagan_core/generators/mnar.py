"""The selection model, for values missing not at random (MNAR): which values hide behind each table's gaps.

Both tables are assumed to be drawn from one distribution of complete rows. Where one of them observes a range of a
column less often than the other does, the difference must lie in its gaps.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from dagan_core.generators.encoding.levels import MOST_LEVELS, Codec

MOST_SEGMENTS = 8
NATS_PER_CUT = 9.0  # chance alone gains this much in about one column of a thousand
NOISE = 2.0  # standard errors within which two tables observe a segment equally often
LARGEST_EXCESS = 0.03  # of the rows; segments that add up to more than all rows by this much show shifted values


@dataclass(frozen=True)
class Selection:
    """A column's levels fall into segments, within which the two tables observe values in a steady ratio.

    A column of one segment shows no sign of selection, and its gaps are filled from the rest of the row alone.
    """

    segments: np.ndarray  # (width, MOST_LEVELS) the segment of each level
    hidden: np.ndarray  # (2, width, MOST_SEGMENTS) how the source's and the target's gaps divide among segments
    shares: np.ndarray  # (width, MOST_LEVELS) the distribution of each column in complete rows

    @classmethod
    def fit(cls, codec: Codec, source: np.ndarray, target: np.ndarray, enabled: bool = True) -> Self:
        """From the (rows, width) cells of both tables."""
        counts, rows = np.stack([codec.count(source), codec.count(target)]), np.array([[len(source)], [len(target)]])
        segments = np.zeros((len(codec.sizes), MOST_LEVELS), np.int64)
        hidden, shares = np.zeros((2, len(segments), MOST_SEGMENTS)), np.zeros(segments.shape)
        for j, size in enumerate(codec.sizes):
            seen = counts[:, j, :size]
            cut = _cut(seen, codec.categorical[j]) if enabled and seen.sum() < rows.sum() else np.zeros(size, int)
            rates = np.stack([np.bincount(cut, table) for table in seen]) / rows
            whole = _whole(rates, rows)
            if whole is None:
                cut, rates, whole = np.zeros(size, int), np.zeros((2, 1)), np.ones(1)
            lacking = whole - rates + 1e-4 * whole
            segments[j, :size], hidden[:, j, : len(whole)] = cut, lacking / lacking.sum(1, keepdims=True)
            pooled = seen.sum(0) + 1e-3
            shares[j, :size] = pooled / np.bincount(cut, pooled)[cut] * whole[cut] / whole.sum()
        return cls(segments, hidden, shares)

    def gap_odds(self) -> np.ndarray:
        """(2, width, MOST_SEGMENTS) how much likelier a segment is behind a gap than in a complete row."""
        whole = np.stack(
            [np.bincount(cut, shares, MOST_SEGMENTS) for cut, shares in zip(self.segments, self.shares, strict=True)]
        )
        return (self.hidden + 1e-12) / (whole + 1e-12)


def _cut(seen: np.ndarray, categorical: bool) -> np.ndarray:
    """(levels,) segments from the two tables' (2, levels) counts."""
    size, total = seen.shape[1], seen.sum()
    if not seen.sum(1).all():
        return np.zeros(size, int)
    # Categories have no order, so they are sorted by the ratio, and chance then gains about 0.4 nats a level.
    order = (seen[1] + seen[1].sum() / total) / (seen.sum(0) + 1) if categorical else np.arange(size)
    nats = NATS_PER_CUT + 0.5 * size * categorical
    tree = DecisionTreeClassifier(
        criterion="entropy",
        max_leaf_nodes=MOST_SEGMENTS,
        min_impurity_decrease=nats / total / np.log(2),
        random_state=0,
    )
    tree.fit(np.tile(order, 2)[:, None], np.repeat([0, 1], size), sample_weight=seen.ravel())
    return pd.factorize(tree.apply(order[:, None]))[0]  # numbered from the lowest level up


def _whole(rates: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
    """(segments,) each segment's share of complete rows, from the (2, segments) shares that each table observes.

    None where there is one segment, or where the shares cannot fit one distribution: then the values have shifted.
    """
    errors = np.sqrt((rates.max(0) * (1 - rates.max(0)) / rows).sum(0))
    leftover = 1 - rates.max(0).sum()
    if rates.shape[1] == 1 or leftover < -max(LARGEST_EXCESS, 2 * NOISE * errors.max()):
        return None
    difference = np.abs(rates[0] - rates[1])
    equal = difference < NOISE * errors
    rates[:, equal] = rates[:, equal].mean(0)
    # What neither table observes most likely lies where one of them is known to lose values.
    suspicion = difference * ~equal + 1e-3 * rates.max(0)
    return rates.max(0) + max(0, 1 - rates.max(0).sum()) * suspicion / suspicion.sum()
