"""The data generator's network: it predicts any hidden cells of a row, or its label, from the others."""

from collections.abc import Callable
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dagan_core.generators.data_generator.class_odds import class_odds
from dagan_core.generators.encoding.blocks import Layout
from dagan_core.generators.encoding.levels import MISSING
from dagan_core.generators.encoding.tokens import Tokens
from dagan_core.neural.layers import perceptron
from dagan_core.neural.optimiser import Soap, one_cycle
from dagan_core.neural.runtime import choose, integers, uniform
from dagan_core.task import UNLABELLED

# Tuned on the shift benchmark.
WIDTH, BATCH, LEARNING_RATE, WEIGHT_DECAY = 128, 256, 0.006, 0.1
LEAST_MASK_RATE, MASK_RATE_RANGE, LABEL_MASK_RATE = 0.1, 0.3, 0.5  # each row of a batch draws its own rate for cells
LABEL_WEIGHT = 3.0  # of the label's loss, in cells
FIRST_SWEEPS, STEPS_PER_SWEEP, TILT_STEP = 3, 50, 0.7  # the first sweeps are over rows that are new to the network
FIRST_GATE, GATE_SPEED = 0.4, 6  # the share of its `class_odds` that a column starts with, and its pace of learning
ROWS_AT_ONCE = 1_024  # a memory limit


class MaskedNetwork(nn.Module):
    """p(cell | rest of the row). It gets no domain input: both tables share one distribution of complete rows."""

    kind, full_label_share, sweeps_with_label = "network", 1.0, 3
    tilts: Tensor
    class_odds: Tensor  # (1 + classes, tokens) log-odds that each label adds to a token; the first is for no label

    def __init__(
        self, layout: Layout, tokens: Tokens, has_missing: Tensor, classes: int, random: torch.Generator
    ) -> None:
        """`has_missing` is (width,): the columns that have gaps, and so are worth predicting."""
        super().__init__()
        self.layout, self.tokens, self.classes, self.has_missing = layout, tokens, classes, has_missing
        self.register_buffer("tilts", layout.gap_odds.log().clamp(-10, 10))
        place = torch.arange(int((tokens.sizes * has_missing).max().clamp(min=1)), device=layout.device)
        self.real = place < tokens.sizes[:, None]  # (width, places): the heads are padded to the longest column
        self.padded = (tokens.starts[:, None] + place) * self.real
        self.prior = tokens.shares[self.padded].log().masked_fill(~self.real, -60)
        self.ordered = tokens.ranks.new_zeros(layout.width).index_add(0, tokens.owners, tokens.ranks.abs()) > 0
        self.centres = torch.special.ndtri(tokens.ranks[self.padded].clamp(-0.999, 0.999) / 2 + 0.5)
        # A continuous cell is read as its position alone. Any other cell has an input for each token.
        read = torch.isin(tokens.owners, layout.discrete)
        self.slots = torch.where(read, read.cumsum(0), 0)
        inputs = 1 + int(read.sum()) + 2 * layout.width + classes + 1
        self.network = perceptron([inputs, WIDTH, WIDTH, int(has_missing.sum()) * (len(place) + 2) + classes], random)
        self.gates = nn.Parameter(tokens.ranks.new_zeros(layout.width))
        self.register_buffer("class_odds", tokens.ranks.new_zeros(classes + 1, len(tokens.ranks)))

    def forward(self, cells: Tensor, labels: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Log-probabilities of the tokens of each `hidden` cell, (cells, places), and of each row's class."""
        (width, places), tokens = self.padded.shape, self.tokens(cells)
        one_hot = self.prior.new_zeros(len(cells), 1 + int(self.slots.max()))
        one_hot.scatter_(1, self.slots[tokens] * ~hidden, 1.0)[:, 0] = 0
        positions = self.layout.positions[torch.arange(width, device=cells.device), cells] * (self.ordered & ~hidden)
        outputs = self.network(torch.cat([one_hot, positions, hidden, F.one_hot(labels + 1, self.classes + 1)], 1))
        heads, by_class = outputs.tensor_split([-self.classes], 1)
        chosen, (rows, columns) = hidden[:, self.has_missing].flatten().nonzero()[:, 0], hidden.nonzero(as_tuple=True)
        free, centre, log_precision = heads.reshape(-1, places + 2).index_select(0, chosen).split([places, 1, 1], 1)
        # A Gaussian over an ordered column's tokens is learnt much faster than a free logit for each.
        precision = (log_precision - 1).clamp(max=6).exp() * self.ordered[columns, None]
        distances = (self.centres.index_select(0, columns) - centre).square() * precision
        # By Bayes' rule, one table of odds says both what a label adds to a cell and what a cell adds to the label.
        odds = self.class_odds * (FIRST_GATE + GATE_SPEED * self.gates)[self.tokens.owners]
        by_class = by_class + F.embedding_bag(
            tokens, odds[1:].T.contiguous(), mode="sum", per_sample_weights=(~hidden).float()
        )
        priors = (self.prior + odds[:, self.padded] * self.real).flatten(0, 1)
        prior = priors.index_select(0, (labels[rows] + 1) * width + columns)
        return (free - distances / 2 + prior).log_softmax(1), by_class.log_softmax(1)

    def complete(
        self, cells: Tensor, labels: Tensor, start: Tensor | None, sweeps: int, number: int, random: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Draw the gaps of source rows. Also returns each unlabelled row's (rows, classes) probabilities."""
        completion = Completion(self, cells, torch.zeros_like(labels), labels, random, start)
        for _ in range(FIRST_SWEEPS if start is None else 0):
            completion.sweep()
        proba = torch.stack([completion.sweep() for _ in range(sweeps)]).mean(0)
        return completion.cells, proba

    def start_from(self, cells: Tensor, labels: Tensor) -> None:
        """Count how each token goes with each class in the real cells of (rows, width) `cells`.

        The network then learns one number a column, its gate: how much of that the rest of the row does not already
        say. Learning each token's odds from random weights is so slow that it blurs what real cells show sharply.
        """
        cells, truth = cells[labels != UNLABELLED], F.one_hot(labels[labels != UNLABELLED], self.classes).float()
        numbers = (self.tokens(cells.clamp(min=0)) - self.tokens.starts).masked_fill(cells == MISSING, MISSING)
        shares = self.tokens.shares.split(self.tokens.sizes.tolist())
        odds = [class_odds(column, truth, usual) for column, usual in zip(numbers.T, shares, strict=True)]
        self.class_odds[1:] = torch.cat(odds).T

    def to_tensors(self) -> dict[str, Tensor]:
        tensors = {"classes": torch.tensor(self.classes), "gappy": self.has_missing, **self.state_dict()}
        return {name: part.cpu() for name, part in tensors.items()}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor], layout: Layout, tokens: Tokens) -> Self:
        network = cls(layout, tokens, tensors.pop("gappy"), int(tensors.pop("classes")), torch.Generator())
        network.load_state_dict(network.state_dict() | tensors)  # format 1 has no class odds or gates
        return network


class Completion:
    """A table whose gaps and unknown labels hold draws from a masked network."""

    def __init__(
        self,
        network: MaskedNetwork,
        cells: Tensor,
        domains: Tensor,
        labels: Tensor,
        random: torch.Generator,
        start: Tensor | None = None,
    ) -> None:
        self.network, self.domains, self.random = network, domains, random
        self.missing, self.unlabelled = cells == MISSING, labels == UNLABELLED
        self.cells = network.layout.guess(cells, domains, random) if start is None else start.clone()
        self.labels = labels.clone()

    def loss(self) -> Tensor:
        """One step of stochastic EM: hide some cells of a batch, score them, and redraw those really missing."""
        rows, tokens = integers(len(self.cells), BATCH, self.random), self.network.tokens
        draws = uniform((BATCH, self.cells.shape[1]), self.random)
        mask_rates = LEAST_MASK_RATE + MASK_RATE_RANGE * uniform((BATCH, 1), self.random)
        hidden = (draws < mask_rates) & self.network.has_missing
        label_hidden = uniform((BATCH,), self.random) < LABEL_MASK_RATE
        scored, guessed = label_hidden & ~self.unlabelled[rows], label_hidden & self.unlabelled[rows]
        cells, labels = self.cells[rows], self.labels[rows]
        log_p, by_class = self.network(cells, labels.masked_fill(label_hidden, UNLABELLED), hidden)
        row, column = hidden.nonzero(as_tuple=True)
        lost, posterior = self.missing[rows[row], column], log_p + self.tilts(rows[row], column)
        seen = log_p.gather(1, (tokens(cells)[row, column] - tokens.starts[column])[:, None])[:, 0]
        fit = torch.where(lost, posterior.logsumexp(1), seen).sum()
        fit = fit + LABEL_WEIGHT * by_class[scored].gather(1, labels[scored, None]).sum()
        redrawn = lost & ~scored[row]  # a draw that ignores a known label would blur its relation to the cell
        self._redraw(rows[row[redrawn]], column[redrawn], posterior.detach()[redrawn])
        self.labels[rows[guessed]] = choose(by_class.detach()[guessed].exp(), self.random)
        return -fit / BATCH

    @torch.no_grad()
    def sweep(self) -> Tensor:
        """Redraw unknown labels, then gaps by a third of the columns. Returns those labels' (rows, classes) chances."""
        proba = self.network.prior.new_zeros(len(self.cells), self.network.classes)
        for rows in self.unlabelled.nonzero()[:, 0].split(ROWS_AT_ONCE):
            nothing_hidden = torch.zeros_like(self.missing[rows])
            proba[rows] = self.network(self.cells[rows], torch.full_like(rows, UNLABELLED), nothing_hidden)[1].exp()
            self.labels[rows] = choose(proba[rows], self.random)
        third = uniform(self.cells.shape, self.random).argsort(1) % 3
        for turn in range(3):
            hidden = (third == turn) & self.missing
            for rows in hidden.any(1).nonzero()[:, 0].split(ROWS_AT_ONCE):
                log_p, _ = self.network(self.cells[rows], self.labels[rows], hidden[rows])
                row, column = hidden[rows].nonzero(as_tuple=True)
                self._redraw(rows[row], column, log_p + self.tilts(rows[row], column))
        return proba

    def adjust_tilts(self) -> None:
        layout, (row, column) = self.network.layout, self.missing.nonzero(as_tuple=True)
        found = torch.zeros_like(layout.hidden)
        places = (self.domains[row], column, layout.segments[column, self.cells[row, column]])
        found.index_put_(places, found.new_ones(()), accumulate=True)
        self.network.tilts = layout.adjust_tilts(self.network.tilts, found, TILT_STEP)

    def tilts(self, rows: Tensor, columns: Tensor) -> Tensor:
        """(cells, places) the log-odds that selection adds to each token of the given gaps."""
        network = self.network
        by_token = network.tilts.gather(2, network.tokens.segments[network.padded].expand(2, -1, -1))
        return by_token.flatten(0, 1).index_select(0, self.domains[rows] * len(network.padded) + columns)

    def _redraw(self, rows: Tensor, columns: Tensor, logits: Tensor) -> None:
        tokens = self.network.tokens
        places = choose(logits.softmax(1), self.random).minimum(tokens.sizes[columns] - 1)
        self.cells[rows, columns] = tokens.draw_levels(tokens.starts[columns] + places, self.random)


def train_masked(completion: Completion, steps: int, tick: Callable[[], None]) -> list[tuple[int, float]]:
    """Fit the completion's network by stochastic EM, and return the curve of its loss."""
    optimiser, curve = Soap(completion.network.parameters(), WEIGHT_DECAY), []
    completion.sweep()
    for step in range(1, steps + 1):
        loss = completion.loss()
        optimiser.step(loss, LEARNING_RATE * one_cycle(step / steps))
        if step % STEPS_PER_SWEEP == 0 or step == steps:  # the batches alone redraw a gap only a handful of times
            completion.sweep()
            completion.adjust_tilts()
        if step % 10 == 0 or step == 1:
            curve.append((step, loss.item()))
        tick()
    return curve
