"""Fitting the unadapted model, and the candidate: a model for each site and a general one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.fitting.progress import Progress, shared
from dagan_core.generators.kinds import AnyGenerators
from dagan_core.generators.plan import NoGenerators
from dagan_core.learners.base_rates import BaseRates, read_base_rates
from dagan_core.learners.defaults import default_learners, generated_groups
from dagan_core.learners.ensemble import blend, set_threshold
from dagan_core.learners.groups import Group, adapted_groups, join, source_group
from dagan_core.learners.hedge import unadapted_share
from dagan_core.learners.jobs import FitJob
from dagan_core.learners.search import search
from dagan_core.learners.sites.correction import fit_site
from dagan_core.learners.sites.residual_trees import MANY_LABELS
from dagan_core.learners.validation import ValidationRows
from dagan_core.neural.runtime import run_torch
from dagan_core.paper import fit_classifier
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.model import Member, Model, WeightedMember
from dagan_core.scoring.sklearn_member import SklearnMember
from dagan_core.settings import BUDGETS, MethodSettings

Trials = list[tuple[dict[str, Any], float]]  # settings and loss, for effort `best`


@dataclass(frozen=True)
class Adapted:
    """Members that were trained for some targets, not yet weighed; none if the targets call for none."""

    members: list[Member]
    trials: Trials = field(default_factory=list)


@dataclass(frozen=True)
class Candidate:
    """`cross_fitted` has (rows, classes) probabilities for each site with labels, made without the row's own person.

    They are NaN for a row that has no label.
    """

    model: Model
    unadapted_share: float  # of the general model
    trials: Trials = field(default_factory=list)
    cross_fitted: dict[str, np.ndarray] = field(default_factory=dict)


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


def fit_adapted(
    source: Source,
    generators: Sequence[AnyGenerators],
    augmented: Sequence[Augmented],
    settings: MethodSettings,
    estimator: Any = None,
    progress: Progress = None,
    labelled: Sequence[Target] = (),
) -> Adapted:
    """Train members on the rows that were made for one site; or for all, with those that are well `labelled`."""
    if not labelled and all(isinstance(pair, NoGenerators) for pair in generators):
        return Adapted([])
    if len(augmented) == 1:
        settings = settings.model_copy(update={"objective": "erm"})
    groups = _groups(source, augmented, labelled, settings)
    if estimator is not None:
        return Adapted([_fit_estimator(source, groups, estimator, settings.seed)])
    if settings.method == "paper":
        return Adapted(_fit_paper(source, _without_source(groups, augmented), settings).members)
    jobs = default_learners(source, groups, settings, generated_groups(source, groups, list(generators)))
    members = fit_all(source, jobs, settings, progress)
    if settings.effort != "best":
        return Adapted(members)
    found = search(source, jobs, settings)
    trials = [({"learner": trial.model, **trial.settings}, trial.loss) for trial in found.trials]
    return Adapted(members + found.best, trials)


def retrain(
    source: Source,
    targets: Mapping[str, Target],
    generators: Mapping[str, AnyGenerators],
    augmented: Mapping[str, Augmented],
    unadapted: Model,
    settings: MethodSettings,
    estimator: Any = None,
    progress: Progress = None,
    base_rates: BaseRates | None = None,
    adapted: Mapping[str, Adapted] | None = None,
) -> Candidate:
    """A model for each site, which no other site affects, and the general model for all of them.

    `adapted` holds what `fit_adapted` has already given for any sites.
    """
    assert source.schema.label is not None
    shares, names = read_base_rates(base_rates, source.schema.label, targets), sorted(targets)

    def adapt_to(sites: list[str], made: Adapted | None = None, labelled: Sequence[Target] = ()) -> Candidate:
        pairs, rows = [generators[name] for name in sites], [augmented[name] for name in sites]
        made = made or fit_adapted(
            source, pairs, rows, settings.for_each_model(len(names)), estimator, progress, labelled
        )
        if not made.members:
            return Candidate(unadapted, 1.0)
        if settings.method == "paper" and estimator is None:
            return Candidate(Model(source.encoding, [WeightedMember(made.members[0])]), 0.0)
        return _weigh(source, rows, labelled, made, unadapted, settings)

    own = {name: adapt_to([name], (adapted or {}).get(name)) for name in names}
    sites = {
        name: fit_site(source, targets[name], augmented[name], own[name].model, settings, shares.get(name))
        for name in names
    }
    labelled = [targets[name] for name in names if _trains_general_model(targets[name], sites[name][0])]
    general = own[names[0]] if len(names) == 1 and not labelled else adapt_to(names, None, labelled)
    model = replace(general.model, sites={name: site for name, (site, _) in sites.items()})
    cross_fitted = {name: held_out for name, (_, held_out) in sites.items() if targets[name].labelled.any()}
    return replace(general, model=model, cross_fitted=cross_fitted)


def _trains_general_model(target: Target, site: Model) -> bool:
    """Whether a site's labels are many, and a fair sample."""
    correction = site.correction
    return bool(
        correction and correction.labels >= MANY_LABELS and not correction.selective and target.parts.training.any()
    )


def _weigh(
    source: Source,
    augmented: Sequence[Augmented],
    labelled: Sequence[Target],
    made: Adapted,
    unadapted: Model,
    settings: MethodSettings,
) -> Candidate:
    """The members as one model, weighed on the rows that stand for the targets."""
    groups = _without_source(_groups(source, augmented, labelled, settings), augmented)
    validation = ValidationRows(groups, source.task)
    rows = int(source.parts.validation.sum()) + sum(len(group.validation) for group in groups[len(augmented) :])
    adapted = Model(source.encoding, blend(made.members, validation, rows))
    share = unadapted_share(source, augmented, validation, adapted, unadapted)
    parts = (adapted, 1 - share), (unadapted, share)
    votes = [replace(vote, weight=vote.weight * part) for model, part in parts if part for vote in model.votes]
    return Candidate(set_threshold(Model(source.encoding, votes), source, validation), share, made.trials)


def _groups(
    source: Source, augmented: Sequence[Augmented], labelled: Sequence[Target], settings: MethodSettings
) -> list[Group]:
    paper = settings.method == "paper"
    budget = len(augmented) * len(source.labels) if paper else BUDGETS[settings.effort].tree_rows
    return adapted_groups(source, augmented, labelled, budget, settings.seed)


def _without_source(groups: list[Group], augmented: Sequence[Augmented]) -> list[Group]:
    return groups[: len(augmented)] + groups[len(augmented) + 1 :]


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
