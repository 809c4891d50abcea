"""Fitting the unadapted model, and the candidate that serves every target."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.fitting.progress import Progress, shared
from dagan_core.generators.trained import Generators
from dagan_core.learners.defaults import default_learners, endless_groups
from dagan_core.learners.ensemble import blend, clearly_better, favour_networks, hedge, mix, set_threshold
from dagan_core.learners.groups import Group, adapted_groups, join, source_group
from dagan_core.learners.jobs import FitJob
from dagan_core.learners.search import search
from dagan_core.learners.validation import Tuning
from dagan_core.neural.runtime import run_torch
from dagan_core.paper import PaperGenerators, fit_classifier
from dagan_core.profile.drift import pattern_changed, summarise_pattern
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.model import Member, Model, WeightedMember
from dagan_core.scoring.sklearn_member import SklearnMember
from dagan_core.settings import BUDGETS, MethodSettings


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
        members = _teach(
            source, default_learners(source, groups, settings), settings.model_copy(update={"objective": "erm"})
        )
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
    paper, plan = settings.method == "paper", BUDGETS[settings.effort]
    budget = len(targets) * len(source.labels) if paper else plan.tree_rows
    groups = adapted_groups(source, targets, augmented, budget, settings.seed)
    copied, labelled = groups[: len(targets)], groups[len(targets) + 1 :]
    if estimator is not None:
        members = [_fit_foreign(source, groups, estimator, settings.seed)]
    elif paper:  # the publication trains on the augmented rows alone, without the source as it is
        return Candidate(_fit_paper(source, copied + labelled, settings), 0.0)
    else:
        lessons = default_learners(
            source, groups, settings, endless_groups(source, groups, [generators[name] for name in targets])
        )
        members = _teach(source, lessons, settings, progress)
        if settings.effort == "best":
            found, tried = search(source, lessons, settings)
            members, trials = members + found, [(trial.settings, trial.loss) for trial in tried]
    # The source's own rows would speak for the unadapted model, and the blend is chosen for the targets.
    tuning = Tuning(copied + labelled)
    rows = int(source.tuning.sum()) + sum(len(group.tuning) for group in labelled)
    doubt = float(np.mean([augmented[name].two_sample_auc for name in targets]))
    adapted = Model(source.encoding, blend(members, tuning, rows, doubt))
    ours, theirs = (model.probabilities(tuning.values) for model in (adapted, unadapted))
    if _nothing_shifted(source, targets) and not clearly_better(ours, theirs, tuning, rows):
        return Candidate(unadapted, 1.0, trials)
    share = hedge(ours, theirs, tuning, rows, doubt)
    model = mix(favour_networks(adapted, doubt), favour_networks(unadapted, doubt), share)
    return Candidate(set_threshold(model, source, tuning), share, trials)


def _nothing_shifted(source: Source, targets: Mapping[str, Target]) -> bool:
    """Whether every target has the source's own pattern of gaps, and no labels to learn from."""
    own = summarise_pattern(source.rows)
    return not any(
        target.training.any() or pattern_changed(own, summarise_pattern(target.rows)).changed
        for target in targets.values()
    )


def _teach(source: Source, lessons: list[FitJob], settings: MethodSettings, progress: Progress = None) -> list[Member]:
    reports = shared(progress, len(lessons))
    jobs = (
        partial(lesson.run, source, settings.objective, settings.seed + number, reports[number])
        for number, lesson in enumerate(lessons)
    )
    return [member for member, _ in run_torch(jobs)]


def _fit_paper(source: Source, groups: list[Group], settings: MethodSettings) -> Model:
    def fit() -> Member:
        training = [(group.training.values, group.training.labels) for group in groups]
        return fit_classifier(source, training, [(g.tuning.values, g.tuning.labels) for g in groups], settings)

    return Model(source.encoding, [WeightedMember(run_torch([fit])[0])])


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
    return SklearnMember(fresh, source.encoding)
