"""A learner with the groups that it learns from: the unit of work that retraining and its search hand to a core."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from dagan_core.data.datasets import Source
from dagan_core.learners.groups import Group, GroupWeights
from dagan_core.scoring.model import Member
from dagan_core.settings import Objective


class Learner(Protocol):
    def fit(
        self, source: Source, groups: list[Group], weighting: GroupWeights, seed: int, report: Callable[[float], None]
    ) -> tuple[Member, float]:
        """The trained member and its validation loss. `report` is told the share of the work that is done."""


@dataclass(frozen=True)
class FitJob:
    learner: Learner
    groups: list[Group]

    def run(
        self, source: Source, objective: Objective, seed: int, report: Callable[[float], None]
    ) -> tuple[Member, float]:
        floors = None
        if objective == "excess" and len(self.groups) > 1:
            alone = (
                self.learner.fit(source, [group], GroupWeights([1]), seed, lambda _: report(0)) for group in self.groups
            )
            floors = [loss for _, loss in alone]
        weighting = GroupWeights([group.share for group in self.groups], objective, floors)
        return self.learner.fit(source, self.groups, weighting, seed, report)
