"""Scoring every model on one set of rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dagan_core.data.datasets import Source
from dagan_core.evaluation.bootstrap import Bootstrap, Resampled, gain
from dagan_core.evaluation.predictions import ChampionFault, Classifier, Predictions, predict
from dagan_core.evaluation.results import Judgement, Scores
from dagan_core.evaluation.trust import optimism

Models = Mapping[str, Classifier]  # by role: "candidate", "unadapted" and perhaps "champion"
Losses = dict[str, np.ndarray]  # by role: a mean log-loss and its draws, shape (1 + draws,)

# Memory limits of the bootstrap: on people, and on one model's probabilities.
_MOST_PEOPLE, _FEWEST_PEOPLE, _MOST_PROBABILITIES = 20_000, 2_000, 500_000


@dataclass(frozen=True)
class Evidence:
    """What some rows say of each model. `allowances` are by rival, in units of loss; `rows` counts people."""

    rows: int
    classes: int
    scores: dict[str, Scores]
    losses: Losses
    allowances: dict[str, float]
    unconfirmed: float = 0.0  # of the gain over the champion

    @property
    def judgement(self) -> Judgement:
        own = self.losses["candidate"]
        gains = {f"over_{rival}": gain(own, self.losses[rival], each) for rival, each in self.allowances.items()}
        return Judgement.model_validate({"rows": self.rows, "classes": self.classes} | self.scores | gains)


def bootstrap_of(people: np.ndarray, source: Source, rng: np.random.Generator) -> Bootstrap:
    return Bootstrap(
        people, int(np.clip(_MOST_PROBABILITIES // source.task.outputs, _FEWEST_PEOPLE, _MOST_PEOPLE)), rng
    )


def ask(models: Models, rows: pd.DataFrame, source: Source) -> dict[str, Predictions]:
    """Each model's answers. Whatever the champion raises becomes a `ChampionFault`."""
    assert source.schema.label is not None
    answers = {}
    for role, model in models.items():
        try:
            answers[role] = predict(model, rows, source.schema.label.classes)
        except (ValueError, KeyError, TypeError) as error:
            if role != "champion" or isinstance(error, ChampionFault):
                raise
            raise ChampionFault(str(error)) from error
    return answers


def mean_losses(answers: Mapping[str, Predictions], labels: np.ndarray, draws: Resampled, source: Source) -> Losses:
    return {role: draws.means(source.task.row_losses(labels, answer.proba)) for role, answer in answers.items()}


def judge(
    answers: Mapping[str, Predictions],
    labels: np.ndarray,
    draws: Resampled,
    source: Source,
    invented_share: float | None = None,
) -> Evidence:
    """Real rows have no `invented_share`, and need no allowance."""
    task, losses = source.task, mean_losses(answers, labels, draws, source)
    allowances = {rival: 0.0 for rival in answers if rival != "candidate"}
    if invented_share is not None:
        for rival in allowances:
            charge = optimism(task, answers["candidate"].proba, answers[rival].proba, invented_share)
            # Only a gain is discounted, or many unchanged targets would add up to outweigh one that truly gains.
            allowances[rival] = min(charge, max(losses[rival][0] - losses["candidate"][0], 0))
    scores = {role: task.scores(labels, answer.proba, answer.predicted, draws) for role, answer in answers.items()}
    return Evidence(draws.units, len(np.unique(labels)), scores, losses, allowances)
