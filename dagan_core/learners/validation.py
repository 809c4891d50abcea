"""Scoring a classifier on the groups' validation rows."""

import numpy as np

from dagan_core.learners.groups import Group, GroupWeights, join
from dagan_core.scoring.model import Member
from dagan_core.task import Task

FEWEST_ROWS = 10


class ValidationRows:
    """All groups' validation rows, stacked."""

    def __init__(self, groups: list[Group], task: Task) -> None:
        rows = join([group.validation for group in groups])
        self.values, self.labels, self.task = rows.values, rows.labels, task
        self.counts = np.array([len(group.validation) for group in groups])
        self.owners = np.repeat(np.arange(len(groups)), self.counts)
        weights = np.array([group.share for group in groups])[self.owners] / self.counts[self.owners]
        self.weights = weights / weights.sum()  # (rows,) each group counts by its share
        self.enough = len(rows) >= FEWEST_ROWS

    def row_losses(self, proba: np.ndarray) -> np.ndarray:
        return self.task.row_losses(self.labels, proba)

    def loss(self, member: Member, weighting: GroupWeights) -> float:
        return weighting.loss(self.group_losses(member.logits(self.values))) if self.enough else 0.0

    def group_losses(self, logits: np.ndarray) -> np.ndarray:
        """(groups,) mean losses. A group with too few rows gets the mean over all groups."""
        losses = self.row_losses(self.task.predict(logits))
        own = np.bincount(self.owners, losses, len(self.counts)) / self.counts.clip(1)
        return np.where(self.counts >= FEWEST_ROWS, own, losses @ self.weights)
