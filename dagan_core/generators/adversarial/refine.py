"""The adversarial phase (equations 7 and 8): both generators against their critics, anchored by the likelihood."""

import copy
from collections import defaultdict
from dataclasses import replace

import torch
from torch import Tensor

from dagan_core.fitting.two_sample import two_sample_auc
from dagan_core.generators.adversarial.critics import Critic, view
from dagan_core.generators.adversarial.proposals import MixturesPlayer, NetworkPlayer, Proposal
from dagan_core.generators.data_generator.mixtures import Mixtures
from dagan_core.generators.encoding.levels import MISSING
from dagan_core.generators.trained import Curves, Generators
from dagan_core.generators.training_table import Pairing
from dagan_core.neural.optimiser import Soap
from dagan_core.neural.runtime import integers, seeded, uniform

BATCH, CRITIC_STEPS, ROUND = 192, 50, 50
MASK_RATE, ANCHOR = 0.03, 0.5
FEWEST_ROWS, MOST_TEST_ROWS = 30, 2_500
NOTHING_TO_MEND = 0.58  # a critic's AUC on held-out rows
EASY_TO_TELL = 0.7  # the two-sample AUC from which a round is played even if neither critic objects yet
WORTH_KEEPING = 0.02  # of two-sample AUC; less is within the test's own noise


def refine(warm: Generators, pairing: Pairing, completed: Tensor) -> Generators:
    """The checkpoint that a two-sample test finds hardest to tell from held-out target rows. `warm` is one of them.

    The critics start alone. The generators move only if a critic finds something, and only while that helps.
    """
    if int(pairing.domains.sum()) < FEWEST_ROWS:
        return warm
    game, best = _Game(warm, pairing, completed), warm
    for step in range(-CRITIC_STEPS, 0):
        game.play(step)
    lowest = game.test(0)
    steps = pairing.plan.adversarial_steps if lowest > EASY_TO_TELL or game.critics_object() else 0
    for end in range(ROUND, steps + 1, ROUND):
        for step in range(end - ROUND, end):
            game.play(step)
        data, rows = game.player.snapshot()
        score = game.test(end)
        if score > lowest - WORTH_KEEPING:
            break
        lowest, masks = score, copy.deepcopy(game.masks)
        best = replace(warm, data=data, completed=pairing.source_part(rows), target_masks=masks, kept_step=end)
    return replace(best, curves=warm.curves | game.curves)


class _Game:
    def __init__(self, warm: Generators, pairing: Pairing, completed: Tensor) -> None:
        self.pairing, self.random, self.completed = pairing, seeded([pairing.seed, 5]), completed[0]
        self.player: MixturesPlayer | NetworkPlayer = (
            MixturesPlayer(warm.data, completed, self.random)
            if isinstance(warm.data, Mixtures)
            else NetworkPlayer(warm.data, pairing.table(), completed, self.random)
        )
        self.masks, self.missing = copy.deepcopy(warm.target_masks), pairing.cells == MISSING
        rows = pairing.domains.nonzero()[:, 0]  # already in random order
        self.holdout, self.training = rows.tensor_split([min(len(rows) // 2, MOST_TEST_ROWS)])
        self.critics = {name: Critic(self._real(rows[:1])[0].shape[1], self.random) for name in ("data", "mask")}
        self.data_optimiser = Soap(self.player.parameters, rotate=False)
        self.mask_optimiser = Soap(self.masks.parameters(), rotate=False)
        self.curves: Curves = defaultdict(list)

    def play(self, step: int) -> None:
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
        anchor = self.player.anchor() + self.masks.loss(self.completed[rows], self.missing[rows], len(self.training))
        (losses["data"] + losses["mask"] + ANCHOR * anchor).backward()
        self.data_optimiser.apply(self.player.rate)
        self.mask_optimiser.apply(MASK_RATE)
        for name, loss in losses.items():
            self._record(f"{name}_generator_loss", step, loss.item())

    @torch.no_grad()
    def critics_object(self) -> bool:
        views = zip(self.critics.values(), self._real(self.holdout), self._fake(self.holdout), strict=True)
        return any(critic.auc(real, fake) > NOTHING_TO_MEND for critic, real, fake in views)

    @torch.no_grad()
    def test(self, step: int) -> float:
        codec, real = self.pairing.codec, self.pairing.cells[self.holdout]
        cells = self.player.propose(min(len(real), len(self.pairing.sampled))).cells
        fake = cells.masked_fill(self.masks.draw(cells, uniform(cells.shape, self.random)), MISSING)
        score = two_sample_auc(
            codec.decode(real.numpy()), codec.decode(fake.numpy()), codec.categorical, self.pairing.seed
        )
        self.curves["two_sample_auc"].append((CRITIC_STEPS + step, score))
        return score

    def _real(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        real, missing = Proposal(self.completed[rows]), self.missing[rows].float()
        return self._view(real, missing, masked=True), self._view(real, missing, masked=False)

    def _fake(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Generated rows for the data critic (equation 5). The target's `rows` with generated gaps for the other."""
        generated, real = self.player.propose(len(rows)), Proposal(self.completed[rows])
        return (
            self._view(generated, self.masks.relax(generated.cells, self.random), masked=True),
            self._view(real, self.masks.relax(real.cells, self.random), masked=False),
        )

    def _view(self, rows: Proposal, missing: Tensor, masked: bool) -> Tensor:
        return view(rows, missing, self.pairing.layout, self.pairing.tokens, masked)

    def _record(self, name: str, step: int, value: float) -> None:
        if step % 5 == 0:
            self.curves[name].append((CRITIC_STEPS + step, value))
