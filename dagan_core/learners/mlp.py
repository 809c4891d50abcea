"""A perceptron, trained in torch and kept as numpy arrays."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dagan_core.data.datasets import Source
from dagan_core.learners.groups import Group, GroupWeights, Rows, join
from dagan_core.learners.inputs import fit_inputs
from dagan_core.learners.validation import Tuning
from dagan_core.neural.layers import perceptron
from dagan_core.neural.optimiser import Soap, one_cycle
from dagan_core.neural.runtime import integers, seeded, uniform
from dagan_core.scoring.network import Network, NetworkInputs

BATCH, STEPS_PER_DRAW = 512, 50


@dataclass(frozen=True)
class MLP:
    """Learns from the groups' endless generated rows, if they have them.

    Otherwise it learns from their copies, which it could memorise: it then hides some cells of every batch, averages
    its weights over the steps, and keeps the average that does best on the tuning rows.
    """

    steps: int  # at most; with endless rows, for one target
    width: int
    device: torch.device
    rate: float = 0.007
    decay: float = 1.0
    hiding: float = 0.2
    depth: int = 2

    def fit(
        self, source: Source, groups: list[Group], attention: GroupWeights, seed: int, report: Callable[[float], None]
    ) -> tuple[Network, float]:
        """The network, and its loss on the tuning rows."""
        endless, tuning = all(group.generate for group in groups), Tuning(groups)
        inputs = fit_inputs(join([group.training for group in groups]).values, source.encoding.codes)
        network = perceptron(
            [inputs.width, *[self.width] * self.depth, source.classes], seeded([seed, 10], self.device)
        )
        optimiser, used = Soap(network.parameters(), self.decay), torch.zeros(inputs.width, device=self.device)
        sizes = np.ceil(attention.shares * BATCH).astype(int)
        owners = torch.tensor(np.repeat(np.arange(len(sizes)), sizes), device=self.device)
        means = F.one_hot(owners) / torch.tensor(sizes, device=self.device)  # (batch, groups)
        keeper = None if endless else EarlyStopping(network, inputs, tuning, attention, int(source.training.sum()))
        batches = self._batches(groups, sizes, inputs, seeded([seed, 11]))
        # Each further target's pattern of gaps is more to learn. The last group is the source.
        steps = round(self.steps * np.clip((len(groups) - 1) ** 0.65, 1, 3.5)) if endless else self.steps
        for step, (features, labels) in zip(range(1, steps + 1), batches, strict=False):
            losses = F.cross_entropy(network(features), labels, reduction="none") @ means
            loss = losses @ losses.new_tensor(attention.update(losses.detach().cpu().numpy()))
            optimiser.step(loss, self.rate * (one_cycle(step / steps) if endless else min(1, step / 10)))
            used += features.abs().sum(0)
            report(step / steps)
            if keeper and not keeper.improving(network, step):
                break
        trained = _export(keeper.best if keeper else network, inputs, used.cpu().numpy() > 0)
        return trained, attention.judge(tuning.group_losses(trained.logits(tuning.values))) if tuning.enough else 0.0

    def _batches(
        self, groups: list[Group], sizes: np.ndarray, inputs: NetworkInputs, random: torch.Generator
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """(batch, inputs) features and their labels, with `sizes` rows of each group."""

        def draw(group: Group, count: int) -> Rows:
            if group.generate:
                return Rows(*group.generate(count, random))
            rows = group.training[integers(len(group.training), count, random).numpy()]
            rows.values[(uniform(rows.values.shape, random) < self.hiding).numpy()] = np.nan
            return rows

        steps = int(np.clip(4_000_000 // (BATCH * inputs.width), 1, STEPS_PER_DRAW))
        # Generating a row costs a third of what learning from it does. In a full draw, none is memorised by two uses.
        uses = 2 if groups[0].generate and steps == STEPS_PER_DRAW else 1
        while True:
            drawn = [draw(group, steps * size) for group, size in zip(groups, sizes, strict=True)]
            values = np.concatenate([rows.values.reshape(steps, -1, rows.values.shape[1]) for rows in drawn], 1)
            labels = np.concatenate([rows.labels.reshape(steps, -1) for rows in drawn], 1)
            features = inputs(values.reshape(labels.size, -1)).reshape(*labels.shape, -1)
            batches = list(zip(*(torch.from_numpy(part).to(self.device) for part in (features, labels)), strict=True))
            yield from batches * uses


class EarlyStopping:
    """The running average of a network's weights, and the best that average has been."""

    def __init__(
        self, network: nn.Module, inputs: NetworkInputs, tuning: Tuning, attention: GroupWeights, rows: int
    ) -> None:
        self.best = self.average = copy.deepcopy(network).requires_grad_(False)
        self.features = torch.from_numpy(inputs(tuning.values)).to(next(network.parameters()).device)
        self.tuning, self.attention, self.every = tuning, attention, int(np.clip(rows // 300, 3, 50))
        self.best_loss, self.best_step = np.inf, 0

    def improving(self, network: nn.Module, step: int) -> bool:
        for mean, parameter in zip(self.average.parameters(), network.parameters(), strict=True):
            mean.lerp_(parameter.detach(), max(0.01, 6 / (step + 6)))
        if not self.tuning.enough:
            return step < 15 * self.every
        if step % self.every == 0:
            loss = self.attention.judge(self.tuning.group_losses(self.average(self.features).cpu().numpy()))
            if loss < self.best_loss - 1e-4:
                self.best, self.best_loss, self.best_step = copy.deepcopy(self.average), loss, step
        return step - self.best_step <= max(3 * self.every, self.best_step // 4)


def _export(network: nn.Module, inputs: NetworkInputs, used: np.ndarray) -> Network:
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    weights, biases = ([getattr(layer, name).detach().cpu().numpy() for layer in layers] for name in ("weight", "bias"))
    # An input that never occurred, such as a gap in a complete column, still has its random starting weights.
    return Network(inputs, [weights[0] * used, *weights[1:]], biases)
