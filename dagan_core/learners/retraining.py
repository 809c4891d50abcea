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
from dagan_core.learners.defaults import default_learners, generated_groups
from dagan_core.learners.ensemble import blend, clearly_better, favour_networks, mix, set_threshold, unadapted_weight
from dagan_core.learners.groups import Group, adapted_groups, join, source_group
from dagan_core.learners.jobs import FitJob
from dagan_core.learners.search import search
from dagan_core.learners.validation import ValidationRows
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
        members = [_fit_estimator(source, groups, estimator, settings.seed)]
    elif settings.method == "paper":
        return _fit_paper(source, groups, settings)
    else:
        alone = settings.model_copy(update={"objective": "erm"})
        members = fit_all(source, default_learners(source, groups, settings), alone)
    validation = ValidationRows(groups, source.task)
    model = Model(source.encoding, blend(members, validation, int(source.parts.validation.sum())))
    return set_threshold(model, source, validation)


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
    """One classifier for all the targets: the adapted model, the unadapted one or a blend, as the evidence supports."""
    if not targets:
        return Candidate(unadapted, 1.0)
    targets, trials = dict(sorted(targets.items())), []
    if len(targets) == 1:
        settings = settings.model_copy(update={"objective": "erm"})
    paper = settings.method == "paper"
    budget = len(targets) * len(source.labels) if paper else BUDGETS[settings.effort].tree_rows
    groups = adapted_groups(source, targets, augmented, budget, settings.seed)
    copied, labelled = groups[: len(targets)], groups[len(targets) + 1 :]
    if estimator is not None:
        members = [_fit_estimator(source, groups, estimator, settings.seed)]
    elif paper:  # the paper trains on the augmented rows alone, without the source as it is
        return Candidate(_fit_paper(source, copied + labelled, settings), 0.0)
    else:
        generated = generated_groups(source, groups, [generators[name] for name in targets])
        jobs = default_learners(source, groups, settings, generated)
        members = fit_all(source, jobs, settings, progress)
        if settings.effort == "best":
            found = search(source, jobs, settings)
            members += found.best
            trials = [({"learner": trial.model, **trial.settings}, trial.loss) for trial in found.trials]
    # The source's own rows would favour the unadapted model, and the blend is chosen for the targets.
    validation = ValidationRows(copied + labelled, source.task)
    rows = int(source.parts.validation.sum()) + sum(len(group.validation) for group in labelled)
    two_sample_auc = float(np.mean([augmented[name].two_sample_auc for name in targets]))
    adapted = Model(source.encoding, blend(members, validation, rows, two_sample_auc))
    ours, theirs = (model.probabilities(validation.values) for model in (adapted, unadapted))
    if _nothing_shifted(source, targets) and not clearly_better(ours, theirs, validation, rows):
        return Candidate(unadapted, 1.0, trials)
    share = unadapted_weight(ours, theirs, validation, rows, two_sample_auc)
    model = mix(favour_networks(adapted, two_sample_auc), favour_networks(unadapted, two_sample_auc), share)
    return Candidate(set_threshold(model, source, validation), share, trials)


def _nothing_shifted(source: Source, targets: Mapping[str, Target]) -> bool:
    """Whether every target has the source's own pattern of gaps, and no labels to learn from."""
    own = summarise_pattern(source.rows)
    return not any(
        target.parts.training.any() or pattern_changed(own, summarise_pattern(target.rows)).changed
        for target in targets.values()
    )


def fit_all(source: Source, jobs: list[FitJob], settings: MethodSettings, progress: Progress = None) -> list[Member]:
    reports = shared(progress, len(jobs))
    runs = (partial(job.run, source, settings.objective, settings.seed + n, reports[n]) for n, job in enumerate(jobs))
    return [member for member, _ in run_torch(runs)]


def _fit_paper(source: Source, groups: list[Group], settings: MethodSettings) -> Model:
    def fit() -> Member:
        training = [(group.training.values, group.training.labels) for group in groups]
        return fit_classifier(source, training, [(g.validation.values, g.validation.labels) for g in groups], settings)

    return Model(source.encoding, [WeightedMember(run_torch([fit])[0])])


def _fit_estimator(source: Source, groups: list[Group], estimator: Any, seed: int) -> Member:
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
