"""Fitting the unadapted model, and the candidate that serves every target."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from dagan_core.augmented import Augmented
from dagan_core.classifiers.blend import blend, hedge, set_threshold
from dagan_core.classifiers.boosting import Boosting
from dagan_core.classifiers.groups import Group, adapted_groups, join, source_group
from dagan_core.classifiers.lessons import Learner, Lesson
from dagan_core.classifiers.linear import Linear
from dagan_core.classifiers.perceptron import Perceptron
from dagan_core.classifiers.search import search
from dagan_core.classifiers.tuning import Tuning
from dagan_core.datasets import Source, Target
from dagan_core.generators.mixtures import Mixtures
from dagan_core.generators.pair import Generators
from dagan_core.neural.runtime import choose_device, run_torch
from dagan_core.paper import PaperGenerators, fit_classifier
from dagan_core.plan import PLANS
from dagan_core.progress import Progress, shared
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.foreign import Foreign
from dagan_core.scoring.model import Member, Model, Vote
from dagan_core.settings import MethodSettings

FEW_ROWS = 2_000
MANY_CLASSES = 8  # a round of boosting grows a tree for each, so only one booster is worth its time


@dataclass(frozen=True)
class Candidate:
    model: Model
    unadapted_share: float
    trials: list[tuple[dict[str, Any], float]] = field(default_factory=list)  # settings and loss, for effort `best`


def fit_unadapted(source: Source, settings: MethodSettings, estimator: Any = None) -> Model:
    """The classifier on the source as it is. `estimator` is a user's own, in place of the built-in one."""
    groups = [source_group(source)]
    if estimator is not None:
        members = [_fit_foreign(source, groups, estimator, settings.seed)]
    elif settings.method == "paper":
        return _fit_paper(source, groups, settings)
    else:
        members = _teach(source, _lessons(source, groups, settings), settings.model_copy(update={"objective": "erm"}))
    tuning = Tuning(groups)
    return set_threshold(Model(source.encoding, blend(members, tuning, int(source.tuning.sum()))), source, tuning)


def retrain(
    source: Source,
    targets: Mapping[str, Target],
    generators: Mapping[str, Generators | PaperGenerators],
    augmented: Mapping[str, Augmented],
    unadapted: Model,
    settings: MethodSettings,
    estimator: Any = None,
    progress: Progress = None,
) -> Candidate:
    """One classifier for all the targets: the patched model, the unadapted one or a blend, as the evidence supports."""
    if not targets:
        return Candidate(unadapted, 1.0)
    targets, trials = dict(sorted(targets.items())), []
    if len(targets) == 1:
        settings = settings.model_copy(update={"objective": "erm"})
    paper, plan = settings.method == "paper", PLANS[settings.effort]
    budget = len(targets) * len(source.labels) if paper else plan.tree_rows
    groups = adapted_groups(source, targets, augmented, budget, settings.seed)
    if estimator is not None:
        members = [_fit_foreign(source, groups, estimator, settings.seed)]
    elif paper:  # the publication trains on the augmented rows alone, without the source as it is
        return Candidate(_fit_paper(source, groups[: len(targets)] + groups[len(targets) + 1 :], settings), 0.0)
    else:
        lessons = _lessons(
            source, groups, settings, _endless_groups(source, groups, [generators[name] for name in targets])
        )
        members = _teach(source, lessons, settings, progress)
        if settings.effort == "best":
            found, tried = search(source, lessons, settings)
            members, trials = members + found, [(trial.settings, trial.loss) for trial in tried]
    # The source's own rows would speak for the unadapted model, and the blend is chosen for the targets.
    tuning = Tuning(groups[: len(targets)] + groups[len(targets) + 1 :])
    rows = int(source.tuning.sum()) + sum(len(group.tuning) for group in groups[len(targets) + 1 :])
    adapted = Model(source.encoding, blend(members, tuning, rows))
    doubt = float(np.mean([augmented[name].two_sample_auc for name in targets]))
    model, share = hedge(adapted, unadapted, tuning, rows, doubt)
    return Candidate(set_threshold(model, source, tuning), share, trials)


def _lessons(
    source: Source, groups: list[Group], settings: MethodSettings, endless: list[Group] | None = None
) -> list[Lesson]:
    """The built-in classifier's members, the slowest first. The more source rows, the more each may learn."""
    plan, rows, many = PLANS[settings.effort], int(source.training.sum()), source.classes > MANY_CLASSES
    device = choose_device(settings, sum(group.training.values.size for group in groups))
    if endless:
        # Each further pattern of gaps is more to learn, and a small source has less to teach.
        steps = round(plan.network_steps * min(3, (len(endless) - 1) ** 0.6) * min(1, rows / 3_000) ** 0.5)
        network = Perceptron(steps, plan.network_width, device, rate=0.012, decay=0.03, depth=3)
    else:
        steps = max(plan.network_steps // 4, min(plan.network_steps * 4, rows // 100))
        network = Perceptron(steps, plan.network_width, device, decay=min(4.0, 90 / rows**0.5))
    leaves, rate = int(np.clip(rows**0.5 / 5, 4, 127)), plan.tree_rate * (2 if many else 1)
    best_splits = Boosting(plan.trees, rate, leaves=31 if many else leaves, feature_share=0.35)
    random_splits = Boosting(plan.trees, rate, random_splits=True, leaves=max(31, leaves))
    if many or settings.effort == "fast":
        boosters = [best_splits]
    else:
        boosters = [random_splits] if endless and rows > FEW_ROWS else [random_splits, best_splits]
    others: list[Learner] = [*boosters, Linear()] if rows <= FEW_ROWS else [*boosters]
    return [Lesson(network, endless or groups), *(Lesson(learner, groups) for learner in others)]


def _endless_groups(source: Source, groups: list[Group], generators: list[Generators | PaperGenerators]) -> list[Group]:
    """The groups whose generators can make wholly new rows, then the source; none unless most targets' can."""
    able = [
        (group, pair)
        for group, pair in zip(groups, generators, strict=False)
        if isinstance(pair, Generators) and isinstance(pair.data, Mixtures)
    ]
    if 2 * len(able) < len(generators):
        return []
    first = able[0][1]
    endless = [
        replace(group, generate=partial(pair.generate, pair.target_masks, source.encoding)) for group, pair in able
    ]
    return [
        *endless,
        replace(groups[len(generators)], generate=partial(first.generate, first.source_masks, source.encoding)),
    ]


def _teach(source: Source, lessons: list[Lesson], settings: MethodSettings, progress: Progress = None) -> list[Member]:
    reports = shared(progress, len(lessons))
    jobs = (
        partial(lesson.run, source, settings.objective, settings.seed, report)
        for lesson, report in zip(lessons, reports, strict=True)
    )
    return [member for member, _ in run_torch(jobs)]


def _fit_paper(source: Source, groups: list[Group], settings: MethodSettings) -> Model:
    def fit() -> Member:
        training = [(group.training.values, group.training.labels) for group in groups]
        return fit_classifier(source, training, [(g.tuning.values, g.tuning.labels) for g in groups], settings)

    return Model(source.encoding, [Vote(run_torch([fit])[0])])


def _fit_foreign(source: Source, groups: list[Group], estimator: Any, seed: int) -> Member:
    name, rows = type(estimator).__name__, join([group.training for group in groups])
    if not hasattr(estimator, "predict_proba"):
        raise InputError(f"The estimator {name} has no predict_proba, and models are compared by their probabilities.")
    fresh = clone(estimator)
    unseeded = [key for key, value in fresh.get_params().items() if key.endswith("random_state") and value is None]
    fresh.set_params(**dict.fromkeys(unseeded, seed % 2**31))
    try:
        fresh.fit(source.encoding.decode_with_scores(rows.values), rows.labels)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"The estimator {name} could not be fitted: {error}\nIt is given a DataFrame with gaps and categories. "
            "If it cannot take those, put it in a Pipeline that imputes and encodes."
        ) from error
    return Foreign(fresh, source.encoding)
