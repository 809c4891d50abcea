"""The classifier of sections 5 and 6.1: simple imputation, then an MLP of 100 and 50 units."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from dagan_core.data.datasets import Source
from dagan_core.neural.layers import perceptron
from dagan_core.neural.runtime import choose_device, integers, seeded
from dagan_core.scoring.network import Network, NetworkInputs
from dagan_core.scoring.rounding import rounded_quantiles
from dagan_core.settings import Effort, MethodSettings

HIDDEN, LEARNING_RATE, SNAPSHOTS = [100, 50], 0.01, 10
L2_COEFFICIENTS = (0, 0.001, 0.01, 0.1)
ITERATIONS: dict[Effort, int] = {"fast": 30, "default": 200, "best": 2_000}
FULL_BATCH = 10_000  # a larger group is sampled, as line 3 of algorithm 2 allows
TAIL = 0.005

Group = tuple[np.ndarray, np.ndarray]


class Batch(NamedTuple):
    inputs: Tensor
    labels: Tensor

    def at_most(self, rows: int, rng: torch.Generator) -> "Batch":
        if len(self.labels) <= rows:
            return self
        chosen = integers(len(self.labels), rows, rng)
        return Batch(self.inputs[chosen], self.labels[chosen])


Objective = Callable[[nn.Module, list[Batch]], Tensor]


def fit_classifier(source: Source, groups: list[Group], validation: list[Group], settings: MethodSettings) -> Network:
    """Train on `groups` of (values, labels), and keep the L2 coefficient and snapshot that validate best."""
    inputs = simple_imputation(np.concatenate([values for values, _ in groups]), source.encoding.codes)
    rng = seeded(settings.seed, choose_device(settings, sum(values.size for values, _ in groups)))

    def batches(parts: list[Group]) -> list[Batch]:
        return [
            Batch(torch.tensor(inputs(values), device=rng.device), torch.tensor(labels, device=rng.device))
            for values, labels in parts
            if len(labels)
        ]

    training = batches(groups)
    validating = batches(validation) or training
    objective = mean_loss if settings.objective == "erm" or len(training) == 1 else worst_loss
    best, lowest = nn.Sequential(), math.inf
    for coefficient in L2_COEFFICIENTS:
        network = perceptron([inputs.width, *HIDDEN, source.task.outputs], rng, nn.ReLU)
        for _ in _epochs(network, training, objective, coefficient, ITERATIONS[settings.effort], rng):
            with torch.no_grad():
                loss = float(objective(network, validating))
            if loss < lowest:
                best, lowest = deepcopy(network), loss
    arrays = [weights.numpy(force=True) for weights in best.parameters()]
    return Network(inputs, arrays[0::2], arrays[1::2], "relu")


def simple_imputation(values: np.ndarray, codes: np.ndarray) -> NetworkInputs:
    """A missing number takes its column's mean, and a missing category is a category of its own.

    Numbers are standardised. Their extreme tails are clipped first, or one wild reading would flatten all others.
    """
    knots, positions = [], []
    for column in values.T:
        seen = np.zeros(1) if np.isnan(column).all() else column[~np.isnan(column)]
        ends = rounded_quantiles(seen, np.array([TAIL, 1 - TAIL]))
        if ends[0] == ends[1]:
            ends = rounded_quantiles(seen, np.array([0, 1]))
        seen = seen.clip(*ends)
        knots.append(ends.tolist())
        positions.append(((ends - seen.mean()) / (seen.std() or 1)).tolist())
    return NetworkInputs(codes.tolist(), knots, positions, flag_gaps=False)


def mean_loss(network: nn.Module, batches: list[Batch]) -> Tensor:
    """ERM, equation 10: the mean over the rows of all groups."""
    totals = [cross_entropy(network(batch.inputs), batch.labels, reduction="sum") for batch in batches]
    return torch.stack(totals).sum() / sum(len(batch.labels) for batch in batches)


def worst_loss(network: nn.Module, batches: list[Batch]) -> Tensor:
    """GDRO, equation 11 and lines 4 to 8 of algorithm 2: the mean over the group where that is largest."""
    return max((mean_loss(network, [batch]) for batch in batches), key=Tensor.item)


def _epochs(
    network: nn.Module, groups: list[Batch], objective: Objective, l2: float, iterations: int, rng: torch.Generator
) -> Iterator[None]:
    """Train by Adam, pausing after each tenth of the iterations."""
    optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE, weight_decay=l2, foreach=True)
    for _ in range(SNAPSHOTS):
        for _ in range(iterations // SNAPSHOTS):
            optimiser.zero_grad()
            objective(network, [group.at_most(FULL_BATCH, rng) for group in groups]).backward()
            optimiser.step()
        yield
