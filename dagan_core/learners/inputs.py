"""How a table's values are scaled for the network and the linear model."""

import numpy as np

from dagan_core.generators.encoding.levels import Codec, place
from dagan_core.scoring.network import NetworkInputs

MOST_CODES, MOST_ROWS = 64, 20_000  # limits on the network's inputs for one category, and on time


def fit_inputs(values: np.ndarray, codes: np.ndarray) -> NetworkInputs:
    """Scales for (rows, width) values. Categories too rare to learn from share a slot."""
    values = values[:: -(-len(values) // MOST_ROWS)]
    codec = Codec.fit(values, codes)
    counts, knots, positions = codec.count(codec.encode(values)) + 1e-3, [], []
    for j, size in enumerate(codec.sizes):
        levels, shares = codec.levels[j, :size], counts[j, :size] / counts[j, :size].sum()
        knots.append([] if codes[j] else levels.tolist())
        positions.append([] if codes[j] else place(levels, shares).tolist())
    return NetworkInputs(codes.clip(max=MOST_CODES).tolist(), knots, positions)
