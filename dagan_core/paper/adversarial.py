"""Algorithm 1: two Wasserstein GANs, trained together by RMSProp with clipped critics."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from dagan_core.neural.runtime import integers
from dagan_core.paper.networks import Critic, DataGenerator, Hyperparameters, MaskGenerator
from dagan_core.paper.vectors import Vectoriser

CLIP = 0.01


class Rows(NamedTuple):
    """`vectors` (rows, width) with zeros for NA, and `observed` (rows, columns) of zeros and ones."""

    vectors: Tensor
    observed: Tensor

    @classmethod
    def of(cls, values: np.ndarray, vectoriser: Vectoriser, device: torch.device) -> "Rows":
        vectors, observed = vectoriser.encode(values), ~np.isnan(values)
        return cls(torch.tensor(vectors, device=device), torch.tensor(observed, dtype=torch.float32, device=device))

    def sample(self, size: int, rng: torch.Generator) -> "Rows":
        chosen = integers(len(self.vectors), size, rng)
        return Rows(self.vectors[chosen], self.observed[chosen])


class Translator(nn.Module):
    """Both generators: a source row is completed by G_x, then masked by G_m."""

    def __init__(
        self, vectoriser: Vectoriser, has_missing: np.ndarray, design: Hyperparameters, rng: torch.Generator
    ) -> None:
        super().__init__()
        self.vectoriser, self.has_missing, self.design = vectoriser, has_missing, design
        self.data = DataGenerator(vectoriser, has_missing, design, rng)
        self.masks = MaskGenerator(len(vectoriser.owner), len(has_missing), design, rng)

    def forward(self, source: Rows, rng: torch.Generator) -> Rows:
        """Equation 5."""
        completed = self.data(source.vectors, source.observed, rng)
        observed = self.masks(completed, rng)
        return Rows(completed * observed[:, self.data.owner], observed)


class WganTrainer:
    """A translator and its two critics. Each `step` is one iteration of algorithm 1."""

    def __init__(self, translator: Translator, source: Rows, target: Rows, rng: torch.Generator) -> None:
        self.translator, self.source, self.target, self.rng = translator, source, target, rng
        self.design = design = translator.design
        sizes = source.vectors.shape[1], source.observed.shape[1]
        self.mask_critic, self.data_critic = Critic(*sizes, design, rng), Critic(*sizes, design, rng)
        self.critic_weights = [*self.mask_critic.parameters(), *self.data_critic.parameters()]
        self.critics = torch.optim.RMSprop(self.critic_weights, design.rate, foreach=True)
        self.generators = torch.optim.RMSprop(translator.parameters(), design.rate, foreach=True)

    def step(self) -> tuple[Tensor, Tensor]:
        """Return L_m and L_x as the critics last saw them: their estimates of the two Wasserstein distances."""
        for _ in range(self.design.critic_steps):
            distances = self._train_critics()
        self._train_generators()
        return distances

    def _train_critics(self) -> tuple[Tensor, Tensor]:
        """Lines 3 to 11. The critics share no weight, so one step on the sum is a step for each on its own loss."""
        with torch.no_grad():
            conditions, fake_observed, fake = self._fakes()
        real = self.target.sample(self.design.batch, self.rng)
        judge_mask = partial(self.mask_critic, conditions.vectors)
        mask_distance = judge_mask(conditions.observed) - judge_mask(fake_observed)  # equation 4
        data_distance = self.data_critic(*real) - self.data_critic(*fake)  # equation 6
        self.critics.zero_grad()
        (-mask_distance - data_distance).backward()
        self.critics.step()
        with torch.no_grad():
            for weights in self.critic_weights:
                weights.clamp_(-CLIP, CLIP)
        return mask_distance.detach(), data_distance.detach()

    def _train_generators(self) -> None:
        """Lines 12 to 20. L_m does not depend on G_x, so the sum gives equation 7 for G_x and equation 8 for G_m."""
        conditions, fake_observed, fake = self._fakes()
        loss = -self.mask_critic(conditions.vectors, fake_observed) - self.data_critic(*fake)
        self.generators.zero_grad()
        loss.backward(inputs=list(self.translator.parameters()))
        self.generators.step()

    def _fakes(self) -> tuple[Rows, Tensor, Rows]:
        """A batch of target rows, the masks generated on them, and a batch of translated source rows."""
        target, source = (rows.sample(self.design.batch, self.rng) for rows in (self.target, self.source))
        return target, self.translator.masks(target.vectors, self.rng), self.translator(source, self.rng)
