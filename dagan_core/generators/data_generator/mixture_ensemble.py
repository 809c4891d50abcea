"""The data generator for tables of measurements: several mixtures, each fitted by stochastic EM from its own start."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from dagan_core.generators.data_generator.gibbs import Chain
from dagan_core.generators.data_generator.mixture import Mixture
from dagan_core.generators.encoding.blocks import Layout
from dagan_core.generators.encoding.tokens import Tokens
from dagan_core.neural.runtime import integers
from dagan_core.settings import EffortBudget
from dagan_core.task import UNLABELLED

# Tuned on the shift benchmark.
CLASS_SWEEPS = 10  # with one component a class, before they are split
SMOOTHING, FIRST_SMOOTHING = 0.7, 7  # see `fit_mixture`
ROWS_PER_COMPONENT, PAIRS_AT_FULL_SIZE = 40, 160  # fewer labelled rows, or more pairs of columns, mean fewer components
BLURS = (1.0, 0.5, 0.25, 0.12, 0.06, 0.03)  # variance added in the first sweeps over rows that are new to a mixture


@dataclass(frozen=True)
class Mixtures:
    """G_x as an equal blend of mixtures. One alone is overconfident; their errors differ, and average out."""

    kind: ClassVar[str] = "mixtures"
    # Mixtures are overconfident, so this `Evidence.label_share` counts as all: their classifier is then calibrated.
    full_label_share: ClassVar[float] = 0.7
    sweeps_with_label: ClassVar[int] = 8  # a row is slow to leave the values that it drew for another class

    layout: Layout
    members: list[Mixture]

    def complete(
        self, cells: Tensor, labels: Tensor, start: Tensor | None, sweeps: int, number: int, random: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Draw the gaps of source rows from member `number`. Also returns each row's (rows, classes) probabilities."""
        mixture = self.members[number % len(self.members)]
        chain = Chain(self.layout, cells, torch.zeros_like(labels), labels, random, start)
        for blur in BLURS if start is None else ():
            chain.sweep(replace(mixture, covariances=[c + blur * torch.eye(c.shape[1]) for c in mixture.covariances]))
        belongs = F.one_hot(mixture.classes).float()
        proba = torch.stack([F.normalize(chain.sweep(mixture) @ belongs, 1) for _ in range(sweeps)]).mean(0)
        return chain.completed(mixture), proba

    def generate(self, count: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
        """(count, width) cells of wholly new rows, and their classes."""
        each = -(-count // len(self.members))
        drawn = [mixture.generate(self.layout, each, random) for mixture in self.members]
        classes = torch.cat([m.classes[components] for m, (_, components) in zip(self.members, drawn, strict=True)])
        order = torch.randperm(len(classes), generator=random)[:count]
        return torch.cat([cells for cells, _ in drawn])[order], classes[order]

    def to_tensors(self) -> dict[str, Tensor]:
        return {
            f"{n}/{name}": part for n, member in enumerate(self.members) for name, part in member.to_tensors().items()
        }

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor], layout: Layout, tokens: Tokens) -> Self:
        members: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            number, name = key.split("/")
            members.setdefault(number, {})[name] = tensor
        return cls(layout, [Mixture.from_tensors(member) for member in members.values()])


def fit_mixture(
    chain: Chain, classes: int, budget: EffortBudget, tick: Callable[[], None]
) -> tuple[Mixture, list[tuple[int, float]]]:
    """Fit one component a class, split them around rows of their class, and let the parts grow apart.

    Smoothing starts high and falls. Broad components let a row move while its gaps are still poorly guessed.
    Also returns the curve of the loss, in nats a row.
    """
    guesses = integers(classes, len(chain.labels), chain.random)
    chain.components = torch.where(chain.labels == UNLABELLED, guesses, chain.labels)
    mixture, curve = _blank(chain.layout, classes), []
    for _ in range(CLASS_SWEEPS):
        mixture = chain.estimate(mixture, SMOOTHING)
        chain.sweep(mixture)
    mixture = _split(mixture, chain, _count_components(chain, classes, budget))
    for sweep in range(1, budget.sweeps + 1):
        chain.sweep(mixture)
        cooling = max(0, 1 - 1.5 * sweep / budget.sweeps) ** 2
        mixture = chain.estimate(mixture, SMOOTHING + FIRST_SMOOTHING * cooling)
        curve.append((sweep, chain.loss))
        tick()
    return mixture, curve


def _count_components(chain: Chain, classes: int, budget: EffortBudget) -> int:
    pairs = 1 + sum(map(len, chain.products))
    affordable = budget.components * min(1, PAIRS_AT_FULL_SIZE / pairs) * (2 if classes > 8 else 1)
    return max(classes, int(min(affordable, int((chain.labels != UNLABELLED).sum()) / ROWS_PER_COMPONENT)))


def _blank(layout: Layout, classes: int) -> Mixture:
    """What the first estimate builds on: the columns' own distributions, and the selection model's odds."""
    even = torch.ones(classes, device=layout.device)
    table = layout.shares[layout.slot_column, layout.slot_level].repeat(classes, 1)
    tilts = layout.gap_odds.log().clamp(-10, 10)
    return Mixture(torch.arange(classes, device=layout.device), even / classes, even, tilts, table, [], [])


def _split(mixture: Mixture, chain: Chain, count: int) -> Mixture:
    """`count` components, each centred on a labelled row, and at least one for every class."""
    layout, rows = chain.layout, (chain.labels != UNLABELLED).nonzero()[:, 0]
    rows = rows[torch.randperm(len(rows), generator=chain.random, device=rows.device)]
    first = (chain.labels[rows] == mixture.classes[:, None]).int().argmax(1)
    seeds = torch.cat([rows[first], rows[len(rows) - count + len(first) :]])
    classes = chain.labels[seeds]
    own = chain.completed(mixture)[seeds][:, layout.discrete] + layout.starts
    table = mixture.table[classes]
    return Mixture(
        classes,
        mixture.weights[classes] / classes.bincount()[classes],
        mixture.labelled[classes],
        mixture.tilts,
        table.lerp(torch.zeros_like(table).scatter_(1, own, 1.0), 0.3),
        [points[seeds, :-1] for points in chain.points],
        [covariances[classes] for covariances in mixture.covariances],
    )
