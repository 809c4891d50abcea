"""A perceptron, trained in torch and kept as numpy arrays."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dagan_core.classifiers.groups import Attention, Rows
from dagan_core.generators.codec import Codec, place
from dagan_core.neural.layers import perceptron
from dagan_core.neural.optimiser import Soap, one_cycle
from dagan_core.scoring.network import Network, NetworkInputs

BATCH, STEPS_PER_DRAW = 512, 50
MOST_CODES, MOST_ROWS_FOR_SCALES = 64, 20_000

Draw = Callable[[int], Rows]


@dataclass(frozen=True)
class NetworkSettings:
    steps: int
    width: int
    rate: float = 0.012
    decay: float = 0.03


def fit_inputs(values: np.ndarray, codes: np.ndarray) -> NetworkInputs:
    """Scales for (rows, width) values. Categories too rare to learn from share a slot."""
    values = values[:: -(-len(values) // MOST_ROWS_FOR_SCALES)]
    codec = Codec.fit(values, codes)
    counts, knots, positions = codec.count(codec.encode(values)) + 1e-3, [], []
    for j, size in enumerate(codec.sizes):
        levels, shares = codec.levels[j, :size], counts[j, :size] / counts[j, :size].sum()
        knots.append([] if codes[j] else levels.tolist())
        positions.append([] if codes[j] else place(levels, shares).tolist())
    return NetworkInputs(codes.clip(max=MOST_CODES).tolist(), knots, positions)


def fit_network(
    draws: list[Draw],
    attention: Attention,
    inputs: NetworkInputs,
    classes: int,
    settings: NetworkSettings,
    random: torch.Generator,
    tick: Callable[[], None],
) -> tuple[Network, float]:
    """Train on rows from `draws`, one for each group. Also returns the mean loss of the last steps."""
    device, last = random.device, []
    network = perceptron([inputs.width, *[settings.width] * 3, classes], random)
    optimiser = Soap(network.parameters(), settings.decay)
    sizes = np.ceil(attention.shares * BATCH).astype(int)
    owners = torch.tensor(np.repeat(np.arange(len(sizes)), sizes), device=device)
    means = F.one_hot(owners) / torch.tensor(sizes, device=device)  # (batch, groups)
    for step in range(settings.steps):
        if step % STEPS_PER_DRAW == 0:
            features, labels = _draw_batches(draws, sizes, inputs, device)
            last = []
        batch = step % STEPS_PER_DRAW
        losses = F.cross_entropy(network(features[batch]), labels[batch], reduction="none") @ means
        last.append(losses.detach().cpu().numpy())
        loss = losses @ torch.tensor(attention.update(last[-1]), dtype=torch.float32, device=device)
        optimiser.step(loss, settings.rate * one_cycle((step + 1) / settings.steps))
        tick()
    layers = [layer for layer in network if isinstance(layer, nn.Linear)]
    weights, biases = ([getattr(layer, name).detach().cpu().numpy() for layer in layers] for name in ("weight", "bias"))
    return Network(inputs, weights, biases), float(np.mean(last))


def _draw_batches(draws: list[Draw], sizes: np.ndarray, inputs: NetworkInputs, device: torch.device) -> tuple[Tensor, Tensor]:
    """(steps, batch, inputs) features and (steps, batch) labels, with `sizes` rows of each group in every batch."""
    drawn = [draw(STEPS_PER_DRAW * size) for draw, size in zip(draws, sizes, strict=True)]
    values = np.concatenate([rows.values.reshape(STEPS_PER_DRAW, -1, rows.values.shape[1]) for rows in drawn], 1)
    labels = np.concatenate([rows.labels.reshape(STEPS_PER_DRAW, -1) for rows in drawn], 1)
    features = inputs(values.reshape(labels.size, -1)).reshape(*labels.shape, -1)
    return torch.from_numpy(features).to(device), torch.from_numpy(labels).to(device)
