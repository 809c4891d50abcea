"""The adversarial phase (equations 7 and 8): both generators against their critics, anchored by the likelihood."""

import copy
from collections import defaultdict
from dataclasses import replace

import torch
from torch import Tensor

from dagan_core.fitting.two_sample import two_sample_auc
from dagan_core.generators.adversarial.critics import Critic, view
from dagan_core.generators.adversarial.proposals import MixturesProposer, NetworkProposer, Proposal
from dagan_core.generators.data_generator.mixture_ensemble import Mixtures
from dagan_core.generators.encoding.levels import MISSING
from dagan_core.generators.trained import Curves, Generators
from dagan_core.generators.training_table import TrainingTable
from dagan_core.neural.optimiser import Soap
from dagan_core.neural.runtime import integers, seeded, uniform

# Tuned on the shift benchmark.
BATCH, CRITIC_STEPS, ROUND = 192, 30, 50  # the critics train alone first; a two-sample test follows each round of steps
MASK_LEARNING_RATE, ANCHOR = 0.03, 0.5  # the anchor is the weight of the likelihood in the generators' loss
FEWEST_ROWS, MOST_TEST_ROWS = 30, 2_500
CHANCE_AUC = 0.58  # a critic's AUC on held-out rows, up to which it has found no difference
WORTH_KEEPING = 0.02  # of two-sample AUC; less is within the test's own noise


def refine(warm: Generators, table: TrainingTable, completed: Tensor) -> Generators:
    """The checkpoint that a two-sample test finds hardest to tell from held-out target rows. `warm` is one of them.

    The critics start alone. The generators move only if a critic finds something, and only while that helps.
    """
    if int(table.domains.sum()) < FEWEST_ROWS:
        return warm
    trainer, best = AdversarialTrainer(warm, table, completed), warm
    for step in range(-CRITIC_STEPS, 0):
        trainer.train_step(step)
    lowest = trainer.test(0)
    steps = table.budget.adversarial_steps if trainer.critics_find_difference() else 0
    for end in range(ROUND, steps + 1, ROUND):
        for step in range(end - ROUND, end):
            trainer.train_step(step)
        data, rows = trainer.proposer.snapshot()
        score = trainer.test(end)
        if score > lowest - WORTH_KEEPING:
            break
        lowest, masks = score, copy.deepcopy(trainer.masks)
        best = replace(warm, data=data, completed=table.source_part(rows), target_masks=masks, kept_step=end)
    return replace(best, curves=warm.curves | trainer.curves)


class AdversarialTrainer:
    def __init__(self, warm: Generators, table: TrainingTable, completed: Tensor) -> None:
        self.table, self.random, self.completed = table, seeded([table.seed, 5]), completed[0]
        self.proposer: MixturesProposer | NetworkProposer = (
            MixturesProposer(warm.data, completed, self.random)
            if isinstance(warm.data, Mixtures)
            else NetworkProposer(warm.data, table.tensors(), completed, self.random)
        )
        self.masks, self.missing = copy.deepcopy(warm.target_masks), table.cells == MISSING
        rows = table.domains.nonzero()[:, 0]  # already in random order
        self.holdout, self.training = rows.tensor_split([min(len(rows) // 2, MOST_TEST_ROWS)])
        self.critics = {name: Critic(self._real(rows[:1])[0].shape[1], self.random) for name in ("data", "mask")}
        self.data_optimiser = Soap(self.proposer.parameters, rotate=False)
        self.mask_optimiser = Soap(self.masks.parameters(), rotate=False)
        self.curves: Curves = defaultdict(list)

    def train_step(self, step: int) -> None:
        """Train the critics on one batch and, from step 0 on, the generators."""
        rows = self.training[integers(len(self.training), BATCH, self.random)]
        with torch.set_grad_enabled(step >= 0):
            real, fake = self._real(rows), self._fake(rows)
        for (name, critic), *pair in zip(self.critics.items(), real, fake, strict=True):
            self._record(f"{name}_critic_distance", step, critic.learn(*pair))
        if step < 0:
            return
        losses = {
            name: -critic.network(seen).mean() for (name, critic), seen in zip(self.critics.items(), fake, strict=True)
        }
        anchor = self.proposer.anchor() + self.masks.loss(self.completed[rows], self.missing[rows], len(self.training))
        (losses["data"] + losses["mask"] + ANCHOR * anchor).backward()
        self.data_optimiser.apply(self.proposer.learning_rate)
        self.mask_optimiser.apply(MASK_LEARNING_RATE)
        for name, loss in losses.items():
            self._record(f"{name}_generator_loss", step, loss.item())

    @torch.no_grad()
    def critics_find_difference(self) -> bool:
        views = zip(self.critics.values(), self._real(self.holdout), self._fake(self.holdout), strict=True)
        return any(critic.auc(real, fake) > CHANCE_AUC for critic, real, fake in views)

    @torch.no_grad()
    def test(self, step: int) -> float:
        codec, seed, real = self.table.codec, self.table.seed, self.table.cells[self.holdout]
        cells = self.proposer.propose(min(len(real), len(self.table.sampled))).cells
        fake = cells.masked_fill(self.masks.draw(cells, uniform(cells.shape, self.random)), MISSING)
        score = two_sample_auc(codec.decode(real.numpy()), codec.decode(fake.numpy()), codec.categorical, seed)
        self.curves["two_sample_auc"].append((CRITIC_STEPS + step, score))
        return score

    def _real(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        real, missing = Proposal(self.completed[rows]), self.missing[rows].float()
        return self._view(real, missing, masked=True), self._view(real, missing, masked=False)

    def _fake(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Generated rows for the data critic (equation 5). The target's `rows` with generated gaps for the other."""
        generated, real = self.proposer.propose(len(rows)), Proposal(self.completed[rows])
        return (
            self._view(generated, self.masks.relax(generated.cells, self.random), masked=True),
            self._view(real, self.masks.relax(real.cells, self.random), masked=False),
        )

    def _view(self, rows: Proposal, missing: Tensor, masked: bool) -> Tensor:
        return view(rows, missing, self.table.layout, self.table.tokens, masked)

    def _record(self, name: str, step: int, value: float) -> None:
        if step % 5 == 0:
            self.curves[name].append((CRITIC_STEPS + step, value))
