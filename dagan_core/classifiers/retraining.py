"""provisional"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from dagan_core.classifiers.blend import blend
from dagan_core.classifiers.boosting import TreeSettings, fit_trees
from dagan_core.classifiers.groups import Attention, Group, Rows
from dagan_core.cores import run_together
from dagan_core.scoring.foreign import Foreign
from dagan_core.scoring.model import Model


@dataclass(frozen=True)
class Candidate:
    model: Model
    unadapted_share: float
    trials: list[tuple[dict[str, Any], float]] = field(default_factory=list)


def _fit(source, groups, settings, estimator):
    if estimator is not None:
        from sklearn.base import clone

        values = np.concatenate([g.training.values for g in groups])
        labels = np.concatenate([g.training.labels for g in groups])
        return [Foreign(clone(estimator).fit(source.encoding.decode_with_scores(values), labels), source.encoding)]
    if settings.method == "paper":
        from dagan_core.paper import fit_classifier

        pairs = [[(r.values, r.labels) for r in part] for part in zip(*[(g.training, g.tuning) for g in groups])]
        return [fit_classifier(source, *pairs, settings)]
    shares = [g.share for g in groups]
    jobs = [partial(fit_trees, groups, Attention(shares), source.encoding.codes, source.classes, TreeSettings(0.15, extra), settings.seed) for extra in (False, True)]
    return [trees for trees, _ in run_together(jobs)]


def fit_unadapted(source, settings, estimator=None):
    group = Group(*(Rows(source.values[part], source.labels[part]) for part in (source.training, source.tuning)))
    return Model(source.encoding, blend(_fit(source, [group], settings, estimator), [group], source.tuning.sum())[0])


def retrain(source, targets, generators, augmented, unadapted, settings, estimator=None, progress=None):
    if not targets:
        return Candidate(unadapted, 1.0)
    groups = []
    for made in augmented.values():
        parts = [made.part(part, 4) for part in (source.training, source.tuning)]
        groups.append(Group(*(Rows(v, source.labels[o]) for v, o in parts), 1, min(4, len(made.values))))
    return Candidate(Model(source.encoding, blend(_fit(source, groups, settings, estimator), groups, source.tuning.sum())[0]), 0.0)
