"""Compare the candidate with the unadapted model and the champion, on every target and on the source."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import HoldoutRows, Source, Target
from dagan_core.evaluation.bootstrap import Bootstrap, gain
from dagan_core.evaluation.predictions import Classifier, Predictions, predict
from dagan_core.evaluation.results import Evaluation, Gain, Judgement, TargetEvaluation
from dagan_core.evaluation.trust import doubts_about, labels_outrank, optimism

# Memory limits of the bootstrap: on real rows, on one model's probabilities, and on rows with their copies.
_MOST_UNITS, _FEWEST_UNITS, _MOST_PROBABILITIES, _ENOUGH_COPIED_ROWS = 20_000, 2_000, 500_000, 8_000


class _ChampionFault(Exception):
    """The champion cannot score the rows that it is to be judged on."""


@dataclass(frozen=True)
class _Comparison:
    """A judgement with what pooling needs: each model's mean loss, shape (1 + draws,), and the allowance by rival."""

    judgement: Judgement
    losses: dict[str, np.ndarray]
    allowances: dict[str, float]


def evaluate(
    source: Source,
    targets: Mapping[str, Target],
    augmented: Mapping[str, Augmented],
    candidate: Classifier,
    unadapted: Classifier,
    champion: Classifier | None,
    seed: int,
) -> Evaluation:
    """Judge the models on held-out source rows, as they are and re-masked like each target, and on target labels."""
    models = {"candidate": candidate, "unadapted": unadapted}
    if champion is None:
        return _evaluate(source, targets, augmented, models, seed)
    try:
        return _evaluate(source, targets, augmented, models | {"champion": champion}, seed)
    except _ChampionFault as fault:
        return _evaluate(source, targets, augmented, models, seed).model_copy(update={"champion_fault": str(fault)})


def _evaluate(
    source: Source,
    targets: Mapping[str, Target],
    augmented: Mapping[str, Augmented],
    models: dict[str, Classifier],
    seed: int,
) -> Evaluation:
    most = int(np.clip(_MOST_PROBABILITIES // source.task.outputs, _FEWEST_UNITS, _MOST_UNITS))
    rng = np.random.default_rng(seed)
    holdout = source.holdout_rows()
    # One bootstrap for all targets: their estimates rest on the same source rows, and so err together.
    sampled = np.concatenate([made.origins for made in augmented.values()] or [holdout.units])
    shared = Bootstrap(np.intersect1d(holdout.units, sampled), most, rng)
    on_source = _judge(holdout, shared, models, source)

    evaluations, deciding = {}, []
    for name, target in targets.items():
        made, labelled = augmented[name], target.holdout_rows()
        estimate = _judge(made.holdout_rows(source), shared, models, source, made.invented_share)
        measured = (
            _judge(labelled, Bootstrap(labelled.units, most, rng), models, source) if len(labelled.labels) else None
        )
        outranked = measured is not None and labels_outrank(measured.judgement)
        deciding.append(measured if measured and outranked else estimate)
        evaluations[name] = TargetEvaluation(
            estimate=estimate.judgement,
            measured=measured.judgement if measured else None,
            basis="labels" if outranked else "estimate",
            two_sample_auc=made.two_sample_auc,
            invented_share=made.invented_share,
            doubts=[] if outranked else doubts_about(estimate.judgement, made.two_sample_auc),
        )
    pooled = {rival: _pool(deciding or [on_source], rival) for rival in on_source.allowances}
    return Evaluation(
        targets=evaluations,
        source=on_source.judgement,
        over_unadapted=pooled["unadapted"],
        over_champion=pooled.get("champion"),
    )


def _judge(
    holdout: HoldoutRows,
    bootstrap: Bootstrap,
    models: dict[str, Classifier],
    source: Source,
    invented_share: float | None = None,
) -> _Comparison:
    """Score every model on one set of rows. Real rows have no `invented_share`, and need no allowance."""
    assert source.schema.label is not None
    task, classes = source.task, source.schema.label.classes
    copy = pd.Series(holdout.units).groupby(holdout.units).cumcount().to_numpy()
    kept = np.isin(holdout.units, bootstrap.units) & (copy * len(bootstrap.units) < _ENOUGH_COPIED_ROWS)
    rows, labels, units = holdout.rows[kept], holdout.labels[kept], holdout.units[kept]
    resampled = bootstrap.over(units)
    answers: dict[str, Predictions] = {}
    for role, model in models.items():
        try:
            answers[role] = predict(model, rows, classes)
        except (ValueError, KeyError, TypeError) as error:
            if role != "champion":
                raise
            # The reason goes to the registry, and the rest of such a message tends to quote the user's cells.
            opening = re.split(r"[:(\[{'\n]", str(error), maxsplit=1)[0].strip()
            raise _ChampionFault(opening or type(error).__name__) from error

    losses = {role: resampled.means(task.row_losses(labels, answer.proba)) for role, answer in answers.items()}
    allowances = dict.fromkeys(answers.keys() - {"candidate"}, 0.0)
    if invented_share is not None:
        for rival in allowances:
            charge = optimism(task, answers["candidate"].proba, answers[rival].proba, invented_share)
            # Only a gain is discounted, or many unchanged targets would add up to outweigh one that truly gains.
            allowances[rival] = min(charge, max(losses[rival][0] - losses["candidate"][0], 0))
    gains = {rival: gain(losses["candidate"], losses[rival], allowance) for rival, allowance in allowances.items()}
    scores = {role: task.scores(labels, answer.proba, answer.predicted, resampled) for role, answer in answers.items()}
    judgement = Judgement(
        rows=len(np.unique(units)),
        classes=len(np.unique(labels)),
        candidate=scores["candidate"],
        unadapted=scores["unadapted"],
        champion=scores.get("champion"),
        over_unadapted=gains["unadapted"],
        over_champion=gains.get("champion"),
    )
    return _Comparison(judgement, losses, allowances)


def _pool(comparisons: list[_Comparison], rival: str) -> Gain:
    """The gain over one rival in mean log-loss, every target weighing the same."""
    own, other = (np.mean([each.losses[role] for each in comparisons], axis=0) for role in ("candidate", rival))
    return gain(own, other, float(np.mean([each.allowances[rival] for each in comparisons])))
