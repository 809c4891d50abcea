"""Within one table: which columns' values predict each column's gaps, and which columns go missing together."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.special import chdtrc

from dagan_core.profile.results import Block
from dagan_core.profile.sampling import correlations
from dagan_core.profile.significance import ALPHA, log_likelihood, rates_differ

# What is worth reporting: a driver's strength, the drivers of one column, and the correlation of a block's gaps.
WEAKEST_DRIVER = 0.1
_MOST_DRIVERS = 3
_WEAKEST_BLOCK = 0.5


def find_drivers(bins: np.ndarray) -> list[dict[int, float]]:
    """For each column, the positions and strengths of the columns that best predict its gaps, strongest first.

    `bins` has shape (rows, columns), -1 where missing. Each pair gets a likelihood-ratio test on the rows where the
    predicting column is observed. Strength is the root of the share of the gaps' entropy that it explains.
    """
    rows, width = bins.shape
    missing = bins < 0
    has_missing = np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))
    drivers: list[dict[int, float]] = [{} for _ in range(width)]
    if not len(has_missing):
        return drivers

    member = bins[:, :, None] == np.arange(bins.max() + 1)
    trials = member.sum(axis=0)
    counts = missing[:, has_missing].T.astype(np.float32) @ member.reshape(rows, -1).astype(np.float32)
    hits = counts.astype(float).reshape(len(has_missing), *trials.shape)
    entropy = -log_likelihood(hits.sum(axis=2), trials.sum(axis=1))
    statistic = np.maximum(2 * (log_likelihood(hits, trials).sum(axis=2) + entropy), 0)
    freedom = np.maximum((trials > 0).sum(axis=1) - 1, 1)
    significant = chdtrc(freedom, statistic) < ALPHA / statistic.size
    strength = significant * np.sqrt(np.maximum(statistic - freedom, 0) / np.maximum(2 * entropy, 1e-9))

    for column, strengths in zip(has_missing, strength, strict=True):
        # Beside a strong driver, the weak ones are mostly columns that resemble it.
        weakest = max(WEAKEST_DRIVER, strengths.max() / 2)
        best = np.argsort(-strengths, kind="stable")[:_MOST_DRIVERS]
        drivers[column] = {int(other): float(strengths[other]) for other in best if strengths[other] >= weakest}
    return drivers


def find_blocks(missing: np.ndarray, names: list[str]) -> list[Block]:
    """Groups of columns whose gaps are strongly correlated, commonest first. `missing` is (rows, columns)."""
    has_missing = np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))
    if len(has_missing) < 2:
        return []
    gaps = missing[:, has_missing].astype(np.float32)
    counts = gaps.sum(axis=0, dtype=float)[:, None]
    both = (gaps.T @ gaps).astype(float)
    rest = len(gaps) - counts
    p_values = rates_differ(both / counts, counts, (counts.T - both) / rest, rest)
    correlation = correlations(gaps) * (p_values < ALPHA / len(has_missing) ** 2)
    tree = linkage(squareform(np.clip(1 - correlation, 0, 1), checks=False), "average")
    groups = fcluster(tree, 1 - _WEAKEST_BLOCK, "distance")

    blocks = []
    for group in np.flatnonzero(np.bincount(groups) > 1):
        members = np.flatnonzero(groups == group)
        blocks.append(
            Block(
                columns=[names[column] for column in has_missing[members]],
                correlation=correlation[np.ix_(members, members)].sum() / (len(members) * (len(members) - 1)),
                rate=gaps[:, members].all(axis=1).mean(),
            )
        )
    return sorted(blocks, key=lambda block: -block.rate)
