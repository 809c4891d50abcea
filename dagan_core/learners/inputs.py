"""How a table's values are scaled for the network and the linear model."""

import numpy as np
from scipy.special import ndtr

from dagan_core.generators.encoding.levels import place
from dagan_core.scoring.network import NetworkInputs
from dagan_core.scoring.rounding import rounded_quantiles

MOST_CODES, MOST_ROWS = 64, 20_000  # limits on the network's inputs for one category, and on time
KNOT_RANKS = np.r_[0, ndtr(np.linspace(-3, 3, 25)), 1]


def fit_inputs(values: np.ndarray, codes: np.ndarray) -> NetworkInputs:
    """Scales for (rows, width) values. Categories too rare to learn from share a slot."""
    values, knots, positions = values[:: -(-len(values) // MOST_ROWS)], [], []
    for cells, count in zip(values.T, codes, strict=True):
        levels = np.unique(rounded_quantiles(cells, KNOT_RANKS))
        nearest = np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, cells[~np.isnan(cells)])
        counts = np.bincount(nearest, minlength=len(levels)) + 1e-3
        knots.append([] if count else levels.tolist())
        positions.append([] if count else place(levels, counts / counts.sum()).tolist())
    return NetworkInputs(codes.clip(max=MOST_CODES).tolist(), knots, positions)
