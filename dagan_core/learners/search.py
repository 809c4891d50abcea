"""Effort `best`: a random search over the learners' settings, judged on tuning rows and so without target labels."""

import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from dagan_core.data.datasets import Source
from dagan_core.fitting.cores import available_cores
from dagan_core.learners.jobs import FitJob
from dagan_core.learners.lightgbm import Boosting
from dagan_core.learners.linear import Linear
from dagan_core.learners.mlp import MLP
from dagan_core.neural.runtime import run_torch
from dagan_core.scoring.model import Member
from dagan_core.settings import MethodSettings


class _OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Trial:
    lesson: int  # which of the lessons was varied
    settings: dict[str, Any]
    loss: float


def search(source: Source, lessons: list[FitJob], settings: MethodSettings) -> tuple[list[Member], list[Trial]]:
    """The best variation found of each lesson, and every trial. One that the time limit cuts short is dropped."""
    deadline, numbers = time.monotonic() + settings.time_limit, count()

    def watch(_: float) -> None:
        if time.monotonic() > deadline:
            raise _OutOfTime

    def work() -> tuple[dict[int, tuple[float, Member]], list[Trial]]:
        best: dict[int, tuple[float, Member]] = {}
        trials = []
        with suppress(_OutOfTime):
            for number in numbers:
                watch(0)
                which = number % len(lessons)
                learner = vary(lessons[which].learner, np.random.default_rng([settings.seed, number]))
                lesson = replace(lessons[which], learner=learner)
                member, loss = lesson.run(source, settings.objective, settings.seed + number, watch)
                tried = {name: value for name, value in asdict(learner).items() if name != "device"}
                trials.append(Trial(which, {"learner": type(learner).__name__.lower(), **tried}, loss))
                if which not in best or loss < best[which][0]:
                    best[which] = loss, member
        return best, trials

    results = run_torch([work] * available_cores())
    found = [[best[which] for best, _ in results if which in best] for which in range(len(lessons))]
    members = [min(rivals, key=lambda rival: rival[0])[1] for rivals in found if rivals]
    return members, [trial for _, trials in results for trial in trials]


def vary(learner: object, random: np.random.Generator) -> Boosting | Linear | MLP:
    """The learner with each of its settings moved at random, within what is valid."""

    def scaled(value: float, factor: float) -> float:
        return float(value * factor ** random.uniform(-1, 1))

    if isinstance(learner, Boosting):
        return replace(
            learner,
            rate=scaled(learner.rate, 2),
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
        rate=scaled(learner.rate, 3),
        decay=scaled(learner.decay, 5),
        hiding=scaled(learner.hiding, 3),
    )
