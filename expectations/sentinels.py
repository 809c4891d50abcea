"""Finding numbers such as -999 that a batch writes for gaps."""

import re

import numpy as np

from dagan_core.scoring.schema import Column

_CUSTOMARY = re.compile(r"-?(9{2,}[0-9]?|8{3,}|7{3,})(\.9+)?|-(1|7|8|9|77|88|9\.9+)")
_LEAST_REPEATS = 3


def find_sentinels(column: Column, numbers: np.ndarray) -> list[float]:
    """The `numbers` (rows,) that repeat, and lie far both from the source's values and from the batch's others."""
    if not column.bounds:
        return []
    (least, greatest), span = column.bounds, column.span
    values, counts = np.unique(numbers[(numbers < least) | (numbers > greatest)], return_counts=True)
    repeated = counts >= _LEAST_REPEATS
    customary = np.zeros(len(values), dtype=bool)
    customary[repeated] = [bool(_CUSTOMARY.fullmatch(f"{value:.15g}")) for value in values[repeated]]
    # Any other number must be much farther out, beside a majority of ordinary ones: it could be in another unit.
    within = np.count_nonzero((numbers >= least) & (numbers <= greatest))
    spikes = repeated & (counts >= 0.01 * len(numbers)) & (within > 2 * (counts.sum() - counts))
    spikes &= (np.maximum(least - values, values - greatest) > 100 * span) & (within > 0)

    suspects = values[customary | spikes]
    ordinary = np.append(values[~(customary | spikes)], column.bounds)
    distance = np.array([np.abs(ordinary - suspect).min() for suspect in suspects])
    # A lone negative code needs no distance, unless the column is so short a scale that -1 may be part of it.
    wrong_sign = (suspects < 0) & (ordinary.min() >= 0) & (span > 2)
    return [float(value) for value in suspects[(distance > span) | wrong_sign]]
