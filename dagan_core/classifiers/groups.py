"""Training one model for several groups of rows: one group a target, and the source."""

from dataclasses import dataclass

import numpy as np

from dagan_core.settings import Objective

EXCESS_RATE = 0.5


@dataclass(frozen=True)
class Rows:
    values: np.ndarray  # (rows, width)
    labels: np.ndarray  # (rows,)


@dataclass(frozen=True)
class Group:
    training: Rows
    tuning: Rows
    share: float = 1.0  # of the loss, before any objective moves it
    copies: float = 1.0  # how many of the training rows come from one real row


class Attention:
    """How much each group counts in the next step.

    `erm` keeps the groups' shares. `gdro` follows the largest loss alone (the paper's algorithm 2), which is simply
    the site with the most gaps. `excess` shifts weight towards the loss furthest above its floor, the loss of a model
    for that group alone.
    """

    def __init__(self, shares: list[float], objective: Objective = "erm", floors: list[float] | None = None) -> None:
        self.shares = self.weights = np.array(shares) / sum(shares)
        self.objective, self.floors = objective, np.array(floors or np.zeros(len(shares)))

    def update(self, losses: np.ndarray) -> np.ndarray:
        """(groups,) weights that sum to 1, from the groups' current losses."""
        if self.objective == "gdro":
            self.weights = np.eye(len(losses))[losses.argmax()]
        elif self.objective == "excess":
            weights = self.weights * np.exp(EXCESS_RATE * (losses - self.floors))
            self.weights = 0.99 * weights / weights.sum() + 0.01 * self.shares
        return self.weights

    def judge(self, losses: np.ndarray) -> float:
        """The figure that the objective minimises."""
        return float(losses @ self.shares if self.objective == "erm" else (losses - self.floors).max())
