"""The rows that one classifier learns from, in groups: one for each target, and the source."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.settings import Objective

# Tuned on the shift benchmark, but for the time limits on validation rows.
SOURCE_SHARE = 0.1  # of the targets' together: enough to keep serving the source, and cheap for the targets
TARGET_LABEL_WORTH = 3  # source rows
MOST_VALIDATION_ROWS, FEWEST_VALIDATION_ROWS = 4_000, 1_000
EXCESS_RATE, EXCESS_MEMORY, EXCESS_RETURN = 0.5, 0.95, 0.05  # a step's size, and its pull back to the groups' shares


@dataclass(frozen=True)
class Rows:
    values: np.ndarray  # (rows, width)
    labels: np.ndarray  # (rows,)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: np.ndarray | slice) -> "Rows":
        return Rows(self.values[which], self.labels[which])


@dataclass(frozen=True)
class Group:
    training: Rows
    validation: Rows
    share: float = 1.0  # of the loss, before any objective moves it
    copies: float = 1.0  # how many of its training rows each source row gave
    generate: Callable[[int, Any], tuple[np.ndarray, np.ndarray]] | None = None  # new values and labels, by count

    @property
    def one_copy(self) -> Rows:
        return self.training[: int(np.ceil(len(self.training) / max(1, self.copies)))]


def join(parts: list[Rows]) -> Rows:
    return Rows(np.concatenate([part.values for part in parts]), np.concatenate([part.labels for part in parts]))


def source_group(source: Source) -> Group:
    rows, parts = Rows(source.values, source.labels), source.parts
    every = 1 + int(parts.validation.sum()) // (4 * MOST_VALIDATION_ROWS)
    return Group(rows[parts.training], rows[parts.validation][::every])


def adapted_groups(
    source: Source, augmented: Sequence[Augmented], labelled: Sequence[Target], budget: int, seed: int
) -> list[Group]:
    """Each target's copies of the source, then the source itself, then the rows of each `labelled` target.

    One target's copies come to `budget` rows, or to one whole copy of a larger source. Several share a few times that.
    """
    random, real = np.random.default_rng(seed), int(source.parts.training.sum())
    each = max(int(budget / len(augmented) ** 0.5), real // len(augmented))
    validation_each = max(
        MOST_VALIDATION_ROWS // len(augmented), FEWEST_VALIDATION_ROWS, min(MOST_VALIDATION_ROWS, real // 50)
    )

    def copies(made: Augmented, chosen: np.ndarray, count: int) -> Rows:
        """Whole copies first, so that as many different rows as possible are among them."""
        values, origins = made.part(chosen, -(-count // max(1, chosen[made.origins].sum())))
        kept = np.sort(random.permutation(len(origins))[:count])
        return Rows(values[kept], source.labels[origins[kept]])

    groups = []
    for made in augmented:
        training = copies(made, source.parts.training, each)
        validation = copies(made, source.parts.validation, validation_each)
        groups.append(Group(training, validation, 1.0, len(training) / real))
    own, count = source_group(source), int(np.ceil(2 * SOURCE_SHARE * sum(len(group.training) for group in groups)))
    training = own.training[np.sort(random.permutation(real)[:count])]
    groups.append(
        Group(training, own.validation[:validation_each], SOURCE_SHARE * len(augmented), len(training) / real)
    )
    for target in labelled:
        rows = Rows(target.values, target.labels)
        training, validation = rows[target.parts.training], rows[target.parts.validation]
        groups.append(Group(training, validation, TARGET_LABEL_WORTH * (len(training) + len(validation)) / real, 0.0))
    return groups


class GroupWeights:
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
            self.weights = EXCESS_MEMORY * weights / weights.sum() + EXCESS_RETURN * self.shares
        return self.weights

    def loss(self, losses: np.ndarray) -> float:
        """What the objective minimises, from the groups' losses."""
        return float(losses @ self.shares if self.objective == "erm" else (losses - self.floors).max())
