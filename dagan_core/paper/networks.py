"""The two generators and their critics (section 4.2).

A row is a pair: `vectors` (rows, width) with zeros for NA, and `observed` (rows, columns) of zeros and ones.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from dagan_core.neural.layers import linear, perceptron
from dagan_core.neural.runtime import normal
from dagan_core.paper.vectors import Vectoriser


@dataclass(frozen=True)
class Hyperparameters:
    """One setting of the hyper-parameters. `critic_steps` is how often the critics learn for each generator step."""

    data_generator: Literal["lstm", "mlp"] = "lstm"
    noise: int = 32
    generator_width: int = 64
    generator_depth: int = 2
    critic_width: int = 100
    critic_depth: int = 2
    critic_steps: int = 1
    batch: int = 128
    rate: float = 0.001


def _straight_through(hard: Tensor, soft: Tensor) -> Tensor:
    """`hard`, with the gradient of `soft`: otherwise a critic tells real from fake by fractions alone."""
    return hard + (soft - soft.detach())


class MaskGenerator(nn.Module):
    """G_m(sigma, x): an MLP from noise and a row to the cells that are observed."""

    def __init__(self, width: int, columns: int, design: Hyperparameters, rng: torch.Generator) -> None:
        super().__init__()
        self.noise = design.noise
        hidden = [design.generator_width] * design.generator_depth
        self.layers = perceptron([design.noise + width, *hidden, columns], rng, nn.LeakyReLU)

    def forward(self, vectors: Tensor, rng: torch.Generator) -> Tensor:
        chance = self.layers(torch.cat([normal((len(vectors), self.noise), rng), vectors], 1)).sigmoid()
        return _straight_through(chance.round(), chance)


class ColumnLstm(nn.Module):
    """Equation 9: one time step for each column, then an output layer of that column's own."""

    def __init__(self, inputs: int, widths: list[int], hidden: int, rng: torch.Generator) -> None:
        super().__init__()
        self.hidden = hidden
        # The LSTM's weights are kept in two parts, because the noise and the row are the same at every time step.
        self.from_condition = linear(inputs, 4 * hidden, rng)
        self.from_state = linear(2 * hidden, 4 * hidden, rng)
        self.feature = linear(hidden, hidden, rng)
        self.outputs = nn.ModuleList(linear(hidden, width, rng) for width in widths)

    def forward(self, condition: Tensor, rng: torch.Generator) -> list[Tensor]:
        constant = self.from_condition(condition)
        hidden, feature = normal((len(condition), 2 * self.hidden), rng).chunk(2, 1)
        cell, outputs = torch.zeros_like(hidden), []
        for output in self.outputs:
            gates, candidate = (constant + self.from_state(torch.cat([feature, hidden], 1))).split(3 * self.hidden, 1)
            admit, keep, show = gates.sigmoid().chunk(3, 1)
            cell = keep * cell + admit * candidate.tanh()
            hidden = show * cell.tanh()
            feature = self.feature(hidden).tanh()
            outputs.append(output(feature))
        return outputs


class ColumnMlp(nn.Module):
    """The alternative of section 6.4: every column at once."""

    def __init__(self, inputs: int, widths: list[int], hidden: list[int], rng: torch.Generator) -> None:
        super().__init__()
        self.widths = widths
        self.layers = perceptron([inputs, *hidden, sum(widths)], rng, nn.ReLU)

    def forward(self, condition: Tensor, rng: torch.Generator) -> list[Tensor]:
        return list(self.layers(condition).split(self.widths, 1))


class DataGenerator(nn.Module):
    """G_x(z, x_s, m_s): a complete row. Observed cells stay, so only the columns in `has_missing` are generated."""

    owner: Tensor
    places: Tensor

    def __init__(
        self, vectoriser: Vectoriser, has_missing: np.ndarray, design: Hyperparameters, rng: torch.Generator
    ) -> None:
        super().__init__()
        self.noise = design.noise
        self.levels: list[int] = vectoriser.levels[has_missing].tolist()
        for name, indices in (("owner", vectoriser.owner), ("places", np.flatnonzero(has_missing[vectoriser.owner]))):
            self.register_buffer(name, torch.tensor(indices, device=rng.device), persistent=False)
        inputs, widths = design.noise + len(self.owner) + len(has_missing), [max(levels, 1) for levels in self.levels]
        self.body = (
            ColumnLstm(inputs, widths, design.generator_width, rng)
            if design.data_generator == "lstm"
            else ColumnMlp(inputs, widths, [design.generator_width] * design.generator_depth, rng)
        )

    def forward(self, vectors: Tensor, observed: Tensor, rng: torch.Generator) -> Tensor:
        if not self.levels:
            return vectors
        outputs = self.body(torch.cat([normal((len(vectors), self.noise), rng), vectors, observed], 1), rng)
        cells = [
            _straight_through(one_hot(output.argmax(1), levels), output.softmax(1)) if levels else output.tanh()
            for output, levels in zip(outputs, self.levels, strict=True)
        ]
        missing = 1 - observed[:, self.owner[self.places]]
        return vectors.index_add(1, self.places, torch.cat(cells, 1) * missing)


class Critic(nn.Module):
    """D_m(m, x), or D_x(x) with `observed` telling NA from a zero: an MLP that scores each row."""

    def __init__(self, width: int, columns: int, design: Hyperparameters, rng: torch.Generator) -> None:
        super().__init__()
        hidden = [design.critic_width] * design.critic_depth
        self.layers = perceptron([width + columns, *hidden, 1], rng, nn.LeakyReLU)

    def forward(self, vectors: Tensor, observed: Tensor) -> Tensor:
        """The mean score."""
        return self.layers(torch.cat([vectors, observed], 1)).mean()
