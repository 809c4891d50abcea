"""The mask generator, G_m: which cells of a complete row go missing. It never sees the label."""

from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dagan_core.generators.encoding.tokens import Tokens
from dagan_core.neural.optimiser import Soap, one_cycle
from dagan_core.neural.runtime import integers, uniform

BATCH, LEARNING_RATE = 512, 0.25  # tuned on the shift benchmark, as are the penalties
PENALTY, LINK_PENALTY = 12.0, 4  # nats a table, for each column's values, or gaps, that a column's gaps depend on
ROWS_AT_ONCE = 4_096  # a memory limit


class MaskGenerator(nn.Module):
    """p(missing | complete row), one column after another, so that blocks of columns go missing together.

    A column's log-odds add up a term for each cell of the row, its own included, and for each earlier gap. A
    penalty keeps a term at zero unless the data insist, so gaps stay completely at random by default.
    """

    rates: Tensor

    def __init__(self, tokens: Tokens, rates: Tensor) -> None:
        """`rates` is (width,), the share of gaps in each column."""
        super().__init__()
        self.tokens = tokens
        self.register_buffer("rates", rates)
        self.varying = ((rates > 0) & (rates < 1)).nonzero()[:, 0]
        count = len(self.varying)
        self.steps = nn.Parameter(rates.new_zeros(len(tokens.ranks), count))
        self.slopes = nn.Parameter(rates.new_zeros(len(rates), count))
        self.links = nn.Parameter(rates.new_zeros(count, count))
        self.bias = nn.Parameter(rates[self.varying].logit())

    @classmethod
    def fit(
        cls, tokens: Tokens, completed: Tensor, missing: Tensor, steps: int, random: torch.Generator
    ) -> tuple[Self, list[tuple[int, float]]]:
        """Maximum likelihood on (copies, rows, width) completions. Also returns the curve of the loss."""
        generator = cls(tokens, missing.float().mean(0))
        curve: list[tuple[int, float]] = []
        if not len(generator.varying):
            return generator, curve
        optimiser = Soap(generator.parameters(), rotate=False)
        for step in range(1, steps + 1):
            rows = integers(len(missing), BATCH, random)
            loss = generator.loss(completed[integers(len(completed), BATCH, random), rows], missing[rows], len(missing))
            optimiser.step(loss, LEARNING_RATE * one_cycle(step / steps))
            if step % 10 == 0 or step == 1:
                curve.append((step, loss.item()))
        generator.match_rates(completed[0], missing)
        return generator, curve

    def forward(self, cells: Tensor, missing: Tensor) -> Tensor:
        """(rows, varying) the log-odds of a gap, given each row's gaps in earlier columns."""
        earlier = missing[:, self.varying].float() - self.rates[self.varying]
        return self.tokens.one_hot(cells) @ self._table() + earlier @ self.links.triu(1) + self.bias

    def loss(self, cells: Tensor, missing: Tensor, table_rows: int) -> Tensor:
        """Nats a row, with the penalty's share for a table of `table_rows` rows."""
        truth = missing[:, self.varying].float()
        fit = F.binary_cross_entropy_with_logits(self(cells, missing), truth, reduction="sum")
        squares = torch.zeros_like(self.slopes).index_add(0, self.tokens.owners, self.steps.square())
        # Concave, so that a term the data do insist on may grow into a sharp threshold.
        terms = 2 * (squares + 1e-6).sqrt().log1p().sum() + self.slopes.abs().log1p().sum()
        return fit / len(cells) + (PENALTY * terms + self.links.abs().log1p().sum() * LINK_PENALTY) / table_rows

    @torch.no_grad()
    def match_rates(self, cells: Tensor, missing: Tensor) -> None:
        """Remove the noise that small batches leave in the overall rates, by Newton's method on the bias."""
        logits, shift = self(cells, missing), torch.zeros_like(self.bias)
        for _ in range(3):
            chance = (logits + shift).sigmoid()
            shift += ((self.rates[self.varying] - chance.mean(0)) / (chance * (1 - chance) + 1e-4).mean(0)).clamp(-1, 1)
        self.bias.add_(shift)

    @torch.no_grad()
    def draw(self, cells: Tensor, uniforms: Tensor) -> Tensor:
        """(rows, width) gaps. A cell goes missing when its uniform number in [0, 1) is below its probability."""
        missing = (self.rates == 1).repeat(len(cells), 1)
        if len(self.varying):
            links = self.links.triu(1)
            margins = F.embedding_bag(self.tokens(cells), self._table(), mode="sum") - uniforms[:, self.varying].logit()
            margins = (margins + self.bias - self.rates[self.varying] @ links).T.contiguous()
            for column, margin in enumerate(margins):
                margins[column + 1 :].addr_(links[column, column + 1 :], (margin > 0).float())
            missing[:, self.varying] = margins.T > 0
        return missing

    def relax(self, cells: Tensor, random: torch.Generator) -> Tensor:
        """(rows, width) drawn gaps as 0 or 1, which gradients cross straight-through."""
        uniforms = uniform(cells.shape, random).clamp(1e-6, 1 - 1e-6)
        missing = self.draw(cells, uniforms)
        soft = (self(cells, missing) - uniforms[:, self.varying].logit()).sigmoid()
        return missing.float().index_add(1, self.varying, soft - soft.detach())

    @torch.no_grad()
    def couple(self, cells: Tensor, missing: Tensor, uniforms: Tensor) -> Tensor:
        """Squeeze `uniforms` into the range that would have drawn exactly `missing`.

        They stay uniform over all rows. Drawing with them from another generator changes no more cells than it must.
        """
        chance = self.rates.repeat(len(cells), 1)
        parts = zip(cells.split(ROWS_AT_ONCE), missing.split(ROWS_AT_ONCE), strict=True)
        chance[:, self.varying] = torch.cat([self(*part).sigmoid() for part in parts])
        return torch.where(missing, uniforms * chance, chance + uniforms * (1 - chance))

    def _table(self) -> Tensor:
        return self.steps + self.tokens.ranks[:, None] * self.slopes[self.tokens.owners]
