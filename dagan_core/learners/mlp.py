"""A multilayer perceptron, trained in torch and kept as numpy arrays."""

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
from dagan_core.learners.validation import ValidationRows
from dagan_core.neural.layers import perceptron
from dagan_core.neural.optimiser import Soap, one_cycle
from dagan_core.neural.runtime import integers, seeded, uniform
from dagan_core.scoring.network import Network, NetworkInputs

# Tuned on the shift benchmark, like the defaults of `MLP`.
BATCH, WARM_UP_STEPS = 512, 10
TARGETS_POWER, MOST_LENGTHENING = 0.65, 3.5  # how the steps on generated rows grow with the number of targets
AVERAGING_STEPS, SLOWEST_AVERAGING = 6, 0.01  # a step's part in the weights' running average falls as 6 / (step + 6)
ROWS_PER_STEP_UNCHECKED, CHECK_EVERY = 300, (3, 50)  # a larger source is validated less often, within these steps
PATIENCE, BLIND_CHECKS, LEAST_GAIN = 3, 15, 1e-4  # checks without a gain; checks' worth of steps if none can be made
STEPS_PER_DRAW, CELLS_PER_DRAW = 50, 4_000_000  # memory limits


@dataclass(frozen=True)
class MLP:
    """Learns from newly generated rows, if the groups can make them.

    Otherwise it learns from their copies, which it could memorise: it then hides some cells of every batch, averages
    its weights over the steps, and keeps the average that does best on the validation rows.
    """

    steps: int  # at most; with generated rows, for one target
    width: int
    device: torch.device
    learning_rate: float = 0.005
    weight_decay: float = 1.0
    mask_rate: float = 0.2
    depth: int = 2

    def fit(
        self, source: Source, groups: list[Group], weighting: GroupWeights, seed: int, report: Callable[[float], None]
    ) -> tuple[Network, float]:
        """The network, and its loss on the validation rows."""
        generated, validation = all(group.generate for group in groups), ValidationRows(groups, source.task)
        inputs = fit_inputs(join([group.one_copy for group in groups]).values, source.encoding.codes)
        widths = [inputs.width, *[self.width] * self.depth, source.task.outputs]
        network = perceptron(widths, seeded([seed, 10], self.device))
        optimiser, used = Soap(network.parameters(), self.weight_decay), torch.zeros(inputs.width, device=self.device)
        sizes = np.ceil(weighting.shares * BATCH).astype(int)
        owners = torch.tensor(np.repeat(np.arange(len(sizes)), sizes), device=self.device)
        means = F.one_hot(owners) / torch.tensor(sizes, device=self.device)  # (batch, groups)
        stopping = (
            None
            if generated
            else EarlyStopping(network, inputs, validation, weighting, int(source.parts.training.sum()))
        )
        batches = self._batches(groups, sizes, inputs, seeded([seed, 11]))
        # Each further target is another pattern of gaps to learn. The last group is the source.
        steps = (
            round(self.steps * np.clip((len(groups) - 1) ** TARGETS_POWER, 1, MOST_LENGTHENING))
            if generated
            else self.steps
        )
        for step, (features, labels) in zip(range(1, steps + 1), batches, strict=False):
            losses = source.task.torch_losses(labels, network(features)) @ means
            loss = losses @ losses.new_tensor(weighting.update(losses.detach().cpu().numpy()))
            schedule = one_cycle(step / steps) if generated else min(1, step / WARM_UP_STEPS)
            optimiser.step(loss, self.learning_rate * schedule)
            used += features.abs().sum(0)
            report(step / steps)
            if stopping and not stopping.improving(network, step):
                break
        trained = _export(stopping.best if stopping else network, inputs, used.cpu().numpy() > 0)
        return trained, validation.loss(trained, weighting)

    def _batches(
        self, groups: list[Group], sizes: np.ndarray, inputs: NetworkInputs, random: torch.Generator
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """(batch, inputs) features and their labels, with `sizes` rows of each group."""

        def draw(group: Group, count: int) -> Rows:
            if group.generate:
                return Rows(*group.generate(count, random))
            rows = group.training[integers(len(group.training), count, random).numpy()]
            rows.values[(uniform(rows.values.shape, random) < self.mask_rate).numpy()] = np.nan
            return rows

        steps = int(np.clip(CELLS_PER_DRAW // (BATCH * inputs.width), 1, STEPS_PER_DRAW))
        # Generating a row costs a third of what learning from it does. So rows are used twice, if many steps apart.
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
        self, network: nn.Module, inputs: NetworkInputs, validation: ValidationRows, weighting: GroupWeights, rows: int
    ) -> None:
        self.best = self.average = copy.deepcopy(network).requires_grad_(False)
        self.features = torch.from_numpy(inputs(validation.values)).to(next(network.parameters()).device)
        self.validation, self.weighting, self.every = (
            validation,
            weighting,
            int(np.clip(rows // ROWS_PER_STEP_UNCHECKED, *CHECK_EVERY)),
        )
        self.best_loss, self.best_step = np.inf, 0

    def improving(self, network: nn.Module, step: int) -> bool:
        for mean, parameter in zip(self.average.parameters(), network.parameters(), strict=True):
            mean.lerp_(parameter.detach(), max(SLOWEST_AVERAGING, AVERAGING_STEPS / (step + AVERAGING_STEPS)))
        if not self.validation.enough:
            return step < BLIND_CHECKS * self.every
        if step % self.every == 0:
            loss = self.weighting.loss(self.validation.group_losses(self.average(self.features).cpu().numpy()))
            if loss < self.best_loss - LEAST_GAIN:
                self.best, self.best_loss, self.best_step = copy.deepcopy(self.average), loss, step
        return step - self.best_step <= max(PATIENCE * self.every, self.best_step // 4)


def _export(network: nn.Module, inputs: NetworkInputs, used: np.ndarray) -> Network:
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    weights, biases = ([getattr(layer, name).detach().cpu().numpy() for layer in layers] for name in ("weight", "bias"))
    # An input that never occurred, such as a gap in a complete column, still has its random starting weights.
    return Network(inputs, [weights[0] * used, *weights[1:]], biases)
