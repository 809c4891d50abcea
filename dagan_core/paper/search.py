"""The hyper-parameter search of section 6.1: train the GANs under several designs, and keep the best."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch

from dagan_core.data.datasets import Source, Target
from dagan_core.fitting.deadline import Deadline
from dagan_core.fitting.search import RandomSearch, Trial
from dagan_core.fitting.two_sample import MOST_ROWS, two_sample_auc
from dagan_core.neural.runtime import choose_device, seeded
from dagan_core.paper.adversarial import Rows, Translator, WganTrainer
from dagan_core.paper.generators import PaperGenerators
from dagan_core.paper.networks import Hyperparameters
from dagan_core.paper.vectors import Vectoriser
from dagan_core.settings import Effort, MethodSettings

CURVE_EVERY = 10
Space = dict[str, list[Any]]

_SMALL: Space = {"noise": [16, 32, 64], "generator_depth": [1, 2, 3], "critic_depth": [1, 2, 3], "rate": [5e-4, 2e-3]}
_LARGE: Space = _SMALL | {
    "noise": [32, 100, 200],
    "generator_width": [64, 100, 200],
    "critic_width": [100, 200, 300],
    "critic_steps": [1, 2, 5],
    "batch": [64, 128, 256],
    "rate": [1e-4, 2e-4, 5e-4, 1e-3],
}


@dataclass(frozen=True)
class Budget:
    """`designs` are tried for `steps` each, and judged at `snapshots` even intervals."""

    designs: int
    steps: int
    snapshots: int
    space: Space


BUDGETS: dict[Effort, Budget] = {
    "fast": Budget(designs=1, steps=200, snapshots=2, space=_SMALL),
    "default": Budget(designs=2, steps=900, snapshots=6, space=_SMALL),
    "best": Budget(designs=20, steps=3_000, snapshots=10, space=_LARGE),
}


def train_generators(
    source: Source, target: Target, settings: MethodSettings, progress: Callable[[float], None] | None = None
) -> PaperGenerators:
    """The snapshot, of any design, whose rows are hardest to tell from the target's. No label is read."""
    budget, random = BUDGETS[settings.effort], np.random.default_rng(settings.seed)
    search = RandomSearch[PaperGenerators](Deadline.within(settings.time_limit if settings.effort == "best" else None))
    rng = seeded(settings.seed, choose_device(settings, source.values.size + target.values.size))
    vectoriser = Vectoriser.fit(np.vstack([source.values, target.values]), source.encoding.categorical)
    source_rows, target_rows = (Rows.of(table.values, vectoriser, rng.device) for table in (source, target))
    has_missing = np.isnan(source.values).any(axis=0)
    sample = source.values[random.permutation(len(source.values))[:MOST_ROWS]]
    steps_done = 0

    def judge(snapshot: PaperGenerators) -> float:
        translated = snapshot.translate(sample, settings.seed)
        return two_sample_auc(target.values, translated, source.encoding.categorical, settings.seed)

    def advance() -> bool:
        nonlocal steps_done
        steps_done += 1
        share = max(steps_done / (budget.designs * budget.steps), 1 - search.deadline.left / settings.time_limit)
        if progress and (steps_done % CURVE_EVERY == 0 or share >= 1):
            progress(min(share, 1))
        return share < 1

    def attempt(number: int) -> None:
        drawn = {name: values[random.integers(len(values))] for name, values in budget.space.items()} if number else {}
        design = Hyperparameters(data_generator=settings.data_generator, **drawn)
        trainer = WganTrainer(Translator(vectoriser, has_missing, design, rng), source_rows, target_rows, rng)
        snapshot, auc = _train(trainer, budget, judge, advance)
        search.record(0, Trial(design.data_generator, asdict(design), auc), snapshot)

    search.run(attempt, range(budget.designs))
    return replace(search.best[0], trials=[(trial.settings, trial.loss) for trial in search.trials])


def _train(
    trainer: WganTrainer, budget: Budget, judge: Callable[[PaperGenerators], float], advance: Callable[[], bool]
) -> tuple[PaperGenerators, float]:
    """One design's best snapshot and its score. Training ends early once `advance` says that time is up."""
    curves: dict[str, list[tuple[int, float]]] = {"mask_critic": [], "data_critic": [], "two_sample_auc": []}
    best, lowest = PaperGenerators(trainer.translator), math.inf
    for step in range(1, budget.steps + 1):
        mask_distance, data_distance = trainer.step()
        goes_on = advance()
        if step % CURVE_EVERY == 0:
            curves["mask_critic"].append((step, float(mask_distance)))
            curves["data_critic"].append((step, float(data_distance)))
        if step % (budget.steps // budget.snapshots) == 0 or not goes_on:
            snapshot = PaperGenerators(deepcopy(trainer.translator).to(torch.device("cpu")), curves, step)
            auc = judge(snapshot)
            curves["two_sample_auc"].append((step, auc))
            if auc <= lowest:
                best, lowest = snapshot, auc
        if not goes_on:
            break
    return best, lowest
