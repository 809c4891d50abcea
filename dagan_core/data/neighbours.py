"""Noticing that a source has several rows for each person, where no key says whose they are."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dagan_core.evaluation.metrics import auc_influence

if TYPE_CHECKING:
    from dagan_core.data.datasets import Source, Target

ASKED_ROWS, MOST_ROWS, MOST_CELLS = 200, 30_000, 1_000_000  # limits of time and memory
FEWEST_ROWS, FAR_NEIGHBOUR = 30, 30
# Tuned on the development tables and sites, none of which passes it, and on simulated repeat visits.
CLOSER_AUC = 0.8


def has_near_copies(source: "Source", target: "Target") -> bool:
    """Whether held-out rows lie far nearer to the training rows than the target's rows do.

    A row's nearest neighbour is set against its thirtieth, so that a target which merely lies elsewhere does not count.
    Rows are compared in pairs that have the same gaps.
    """
    random = np.random.default_rng(0)
    most = min(MOST_ROWS, MOST_CELLS // source.values.shape[1])
    training = source.values[random.permutation(np.flatnonzero(source.parts.training))[:most]]
    holdout = random.permutation(np.flatnonzero(source.parts.holdout))
    count = min(ASKED_ROWS, len(holdout), len(target.rows))
    if count < FEWEST_ROWS or len(training) < 2 * FAR_NEIGHBOUR:
        return False
    pairs = np.array([source.values[holdout[:count]], target.values[random.permutation(len(target.rows))[:count]]])
    pairs[:, np.isnan(pairs).any(0)] = np.nan
    ranks = pd.DataFrame(np.concatenate([*pairs, training])).rank(pct=True).to_numpy(np.float32)
    near, far = _neighbours(ranks[: 2 * count], ranks[2 * count :])
    # In a coarse table many rows are at no distance, and none stands out.
    isolation = (near + 1e-4) / (far + 1e-4)
    return auc_influence(np.repeat([0, 1], count), np.c_[isolation, isolation])[0] > CLOSER_AUC


def _neighbours(asked: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(2, asked) squared distances to the nearest and a far neighbour. A gap in `known` counts as any rank."""
    observed, cells = ~np.isnan(asked), np.nan_to_num(asked)
    means, squares = np.nan_to_num(known, nan=1 / 2), np.nan_to_num(known**2, nan=1 / 3)
    distances = (cells**2).sum(1, keepdims=True) - 2 * cells @ means.T + observed.astype(np.float32) @ squares.T
    nearest = np.partition(distances, FAR_NEIGHBOUR, axis=1)[:, : FAR_NEIGHBOUR + 1].clip(0)
    return np.array([nearest.min(1), nearest.max(1)])
