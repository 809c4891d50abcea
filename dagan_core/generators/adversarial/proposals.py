"""The two kinds of data generator in adversarial training: each proposes rows that gradients can cross."""

import copy
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from dagan_core.generators.data_generator.mixture_ensemble import Mixtures
from dagan_core.generators.data_generator.network import Completion, MaskedNetwork
from dagan_core.neural.runtime import choose, integers, uniform


@dataclass(frozen=True)
class Proposal:
    """Complete rows. The slopes are zero in value, and carry a critic's gradient to the generator."""

    cells: Tensor  # (rows, width)
    token_slopes: Tensor | float = 0.0  # (rows, tokens)
    position_slopes: Tensor | float = 0.0  # (rows, width)


class NetworkProposer:
    """Redraws a third of the gaps of source rows. Gradients cross the drawn tokens straight-through."""

    learning_rate = 5e-4

    def __init__(
        self, network: MaskedNetwork, table: tuple[Tensor, Tensor, Tensor], completed: Tensor, random: torch.Generator
    ) -> None:
        self.network, self.random = copy.deepcopy(network), random
        self.completion = Completion(self.network, *table, random, completed[0])
        self.source_rows, self.parameters = int((table[1] == 0).sum()), list(self.network.parameters())

    def propose(self, count: int) -> Proposal:
        completion, tokens = self.completion, self.network.tokens
        rows = integers(self.source_rows, count, self.random)
        cells = completion.cells[rows]
        hidden = completion.missing[rows] & (uniform(cells.shape, self.random) < 1 / 3)
        row, column = hidden.nonzero(as_tuple=True)
        log_p, _ = self.network(cells, completion.labels[rows], hidden)
        proba = (log_p + completion.tilts(rows[row], column)).softmax(1)
        places = choose(proba.detach(), self.random).minimum(tokens.sizes[column] - 1)
        cells[row, column] = tokens.draw_levels(tokens.starts[column] + places, self.random)
        slopes, where = proba - proba.detach(), (row[:, None], self.network.padded[column])
        return Proposal(cells, slopes.new_zeros(count, len(tokens.owners)).index_put(where, slopes, accumulate=True))

    def anchor(self) -> Tensor:
        return self.completion.loss()

    def snapshot(self) -> tuple[MaskedNetwork, Tensor]:
        """The generator as it stands, and (1, rows, width) rows completed by it."""
        self.completion.sweep()
        return copy.deepcopy(self.network), self.completion.cells[None].clone()


class MixturesProposer:
    """Generates rows, which move with their components' means."""

    learning_rate = 2e-3

    def __init__(self, mixtures: Mixtures, completed: Tensor, random: torch.Generator) -> None:
        self.mixtures, self.completed, self.random, self.turn = mixtures, completed, random, 0
        self.shifts = [[torch.zeros_like(means, requires_grad=True) for means in m.means] for m in mixtures.members]
        self.parameters = [shift for shifts in self.shifts for shift in shifts]

    def propose(self, count: int) -> Proposal:
        self.turn = (self.turn + 1) % len(self.shifts)
        layout = self.mixtures.layout
        cells, components = self.snapshot()[0].members[self.turn].generate(layout, count, self.random)
        shifts, slopes = torch.cat(self.shifts[self.turn], 1)[components], torch.zeros(cells.shape)
        return Proposal(cells, position_slopes=slopes.index_add(1, torch.cat(layout.blocks), shifts - shifts.detach()))

    def anchor(self) -> Tensor:
        """The nats a row that the shifts cost in likelihood."""
        mixture, cost = self.mixtures.members[self.turn], torch.zeros(())
        for shift, covariances in zip(self.shifts[self.turn], mixture.covariances, strict=True):
            cost = cost + mixture.weights @ (shift * torch.linalg.solve(covariances, shift)).sum(1) / 2
        return cost

    def snapshot(self) -> tuple[Mixtures, Tensor]:
        members = [
            replace(mixture, means=[means + shift.detach() for means, shift in zip(mixture.means, shifts, strict=True)])
            for mixture, shifts in zip(self.mixtures.members, self.shifts, strict=True)
        ]
        return replace(self.mixtures, members=members), self.completed
