"""Effort `best`: a random search over the learners' settings, judged on validation rows."""

from dataclasses import asdict, replace
from functools import partial
from itertools import count
from threading import Lock

import numpy as np

from dagan_core.data.datasets import Source
from dagan_core.fitting.cores import available_cores
from dagan_core.fitting.deadline import Deadline
from dagan_core.fitting.search import RandomSearch, Trial
from dagan_core.learners.jobs import FitJob
from dagan_core.learners.lightgbm import Boosting
from dagan_core.learners.linear import Linear
from dagan_core.learners.mlp import MLP
from dagan_core.neural.runtime import run_torch
from dagan_core.scoring.model import Member
from dagan_core.settings import MethodSettings

# A search takes every core, so the clock of another must not start until it is done.
_searching = Lock()


def search(source: Source, jobs: list[FitJob], settings: MethodSettings) -> RandomSearch[Member]:
    """Vary the jobs in turn, and keep the best of each. A trial that the time limit cuts short is dropped."""

    def attempt(number: int) -> None:
        found.deadline.check()
        slot = number % len(jobs)
        learner = vary(jobs[slot].learner, np.random.default_rng([settings.seed, number]))
        job = replace(jobs[slot], learner=learner)
        member, loss = job.run(source, settings.objective, settings.seed + number, found.deadline.check)
        tried = {name: value for name, value in asdict(learner).items() if name != "device"}
        found.record(slot, Trial(type(learner).__name__.lower(), tried, loss), member)

    with _searching:
        found = RandomSearch[Member](Deadline.within(settings.time_limit))
        run_torch([partial(found.run, attempt, count())] * available_cores())
    return found


def vary(learner: object, random: np.random.Generator) -> Boosting | Linear | MLP:
    """The learner with each of its settings moved at random, within what is valid."""

    def scaled(value: float, factor: float) -> float:
        return float(value * factor ** random.uniform(-1, 1))

    if isinstance(learner, Boosting):
        return replace(
            learner,
            learning_rate=scaled(learner.learning_rate, 2),
            leaves=max(2, round(scaled(learner.leaves, 5))),
            rows_per_leaf=round(scaled(learner.rows_per_leaf, 5)),
            feature_share=min(1.0, scaled(learner.feature_share, 2)),
        )
    if isinstance(learner, Linear):
        return Linear(scaled(learner.penalty, 10))
    assert isinstance(learner, MLP)
    return replace(
        learner,
        width=round(scaled(learner.width, 2)),
        depth=int(random.integers(1, 5)),
        learning_rate=scaled(learner.learning_rate, 3),
        weight_decay=scaled(learner.weight_decay, 5),
        mask_rate=scaled(learner.mask_rate, 3),
    )
