"""Fitting one mixture to the source and a target by stochastic EM."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from dagan_core.datasets import UNLABELLED
from dagan_core.generators.chain import E, Chain
from dagan_core.generators.data import Mixture
from dagan_core.generators.layout import Layout
from dagan_core.neural.runtime import integers
from dagan_core.plan import Plan

CLASS_SWEEPS = int(E("W", 10))
SMOOTHING, FIRST_SMOOTHING = E("SM", 0.7), E("AN", 7)
ROWS_PER_COMPONENT = E("RC", 40)


@dataclass(frozen=True)
class WarmStart:
    mixture: Mixture
    completed: Tensor  # (rows, width)


def warm_start(chain: Chain, classes: int, plan: Plan, tick: Callable[[], None]) -> WarmStart:
    """Fit one component a class, split them around rows of their class, and let the parts grow apart.

    Smoothing starts high and falls. Broad components let a row move while its gaps are still poorly guessed.
    """
    layout = chain.layout
    guesses = integers(classes, len(chain.labels), chain.random)
    chain.components = torch.where(chain.labels == UNLABELLED, guesses, chain.labels)
    mixture = _blank(layout, classes)
    for _ in range(CLASS_SWEEPS):
        mixture = chain.estimate(mixture, SMOOTHING)
        chain.sweep(mixture)
    mixture = _split(mixture, chain, _count_components(chain, classes, plan))
    for sweep in range(1, plan.sweeps + 1):
        chain.sweep(mixture)
        mixture = chain.estimate(mixture, SMOOTHING + FIRST_SMOOTHING * max(0, 1 - E("AL", 1.5) * sweep / plan.sweeps) ** 2)
        tick()
    return WarmStart(mixture, chain.completed(mixture))


def _count_components(chain: Chain, classes: int, plan: Plan) -> int:
    affordable = plan.components * min(1, 300 / (1 + sum(map(len, chain.products)))) * (2 if classes > 8 else 1)
    return max(classes, int(min(affordable, (chain.labels != UNLABELLED).sum() / ROWS_PER_COMPONENT)))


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
