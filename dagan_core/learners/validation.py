"""Scoring a classifier on the groups' tuning rows."""

import numpy as np

from dagan_core.learners.groups import Group, join
from dagan_core.scoring.network import softmax

FEWEST_ROWS = 10


class Tuning:
    """All groups' tuning rows, stacked."""

    def __init__(self, groups: list[Group]) -> None:
        rows = join([group.tuning for group in groups])
        self.values, self.labels = rows.values, rows.labels
        self.counts = np.array([len(group.tuning) for group in groups])
        self.owners = np.repeat(np.arange(len(groups)), self.counts)
        weights = np.array([group.share for group in groups])[self.owners] / self.counts[self.owners]
        self.weights = weights / weights.sum()  # (rows,) each group counts by its share
        self.enough = len(rows) >= FEWEST_ROWS

    def right(self, probabilities: np.ndarray) -> np.ndarray:
        """(rows,) the probability given to each row's own class."""
        return probabilities[np.arange(len(self.labels)), self.labels].clip(1e-7)

    def group_losses(self, logits: np.ndarray) -> np.ndarray:
        """(groups,) log-losses. A group with too few rows to steer by gets everyone's."""
        losses = -np.log(self.right(softmax(logits)))
        own = np.bincount(self.owners, losses, len(self.counts)) / self.counts.clip(1)
        return np.where(self.counts >= FEWEST_ROWS, own, losses @ self.weights)
