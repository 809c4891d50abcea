"""The critics, D_x and D_m (equations 4 and 6), kept smooth by a gradient penalty. Neither sees the label."""

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor

from dagan_core.generators.adversarial.proposals import Proposal
from dagan_core.generators.encoding.blocks import Layout
from dagan_core.generators.encoding.tokens import Tokens
from dagan_core.neural.layers import perceptron
from dagan_core.neural.optimiser import Soap
from dagan_core.neural.runtime import uniform

WIDTH, LEARNING_RATE, PENALTY, PENALISED_ROWS = 64, 0.008, 10.0, 48  # tuned on the shift benchmark
TOKEN_HEIGHT = 0.5  # the scale of one-hot inputs, beside positions of unit spread


def view(rows: Proposal, missing: Tensor, layout: Layout, tokens: Tokens, masked: bool) -> Tensor:
    """What a critic sees: for D_x the `masked` row, and for D_m the complete row with its gaps.

    `missing` is (rows, width) floats, so that it too can carry a gradient.
    """
    one_hot = TOKEN_HEIGHT * (tokens.one_hot(rows.cells) + rows.token_slopes)
    positions = layout.positions[torch.arange(layout.width), rows.cells] + rows.position_slopes
    if masked:
        one_hot, positions = one_hot * (1 - missing[:, tokens.owners]), positions * (1 - missing)
    return torch.cat([one_hot, positions, missing], 1)


class Critic:
    """Scores real rows above generated ones."""

    def __init__(self, inputs: int, random: torch.Generator) -> None:
        self.network, self.random = perceptron([inputs, WIDTH, WIDTH, 1], random), random
        self.optimiser = Soap(self.network.parameters(), rotate=False)

    def learn(self, real: Tensor, fake: Tensor) -> float:
        """One step on two batches of the same size. Returns the estimate of their Wasserstein distance."""
        real, fake = real.detach(), fake.detach()
        between = real[:PENALISED_ROWS].lerp(fake[:PENALISED_ROWS], uniform((PENALISED_ROWS, 1), self.random))
        between.requires_grad_()
        gradient_norms = torch.autograd.grad(self.network(between).sum(), between, create_graph=True)[0].norm(dim=1)
        distance = self.network(real).mean() - self.network(fake).mean()
        self.optimiser.step(PENALTY * (gradient_norms - 1).relu().square().mean() - distance, LEARNING_RATE)
        return distance.item()

    @torch.no_grad()
    def auc(self, real: Tensor, fake: Tensor) -> float:
        return float(roc_auc_score([1] * len(real) + [0] * len(fake), self.network(torch.cat([real, fake]))[:, 0]))
