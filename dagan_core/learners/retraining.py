"""Fitting the unadapted model, and the candidate that serves every target."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.fitting.cores import available_cores
from dagan_core.fitting.progress import Progress, shared
from dagan_core.generators.kinds import AnyGenerators
from dagan_core.generators.plan import NoGenerators
from dagan_core.learners.base_rates import BaseRates, read_base_rates
from dagan_core.learners.correction import SiteEvidence, chosen_by_class, fit_correction
from dagan_core.learners.defaults import default_learners, generated_groups
from dagan_core.learners.ensemble import blend, set_own_threshold, set_threshold
from dagan_core.learners.groups import Group, adapted_groups, join, source_group
from dagan_core.learners.inputs import fit_inputs
from dagan_core.learners.jobs import FitJob
from dagan_core.learners.search import search
from dagan_core.learners.validation import ValidationRows
from dagan_core.neural.runtime import run_torch
from dagan_core.paper import fit_classifier
from dagan_core.profile.population import compare_populations
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.model import Member, Model, WeightedMember
from dagan_core.scoring.sklearn_member import SklearnMember
from dagan_core.settings import BUDGETS, MethodSettings
from dagan_core.task import UNLABELLED

MANY_LABELS = 400  # at one site; fewer serve best in its correction alone. Tuned on the development sites.
HEDGED_SHARE = 0.2  # of invented cells, beyond which the unadapted members join the blend; tuned on the same
MOST_COMPARED_ROWS = 4_000  # a time limit
Trials = list[tuple[dict[str, Any], float]]  # settings and loss, for effort `best`


@dataclass(frozen=True)
class Adapted:
    """Members that were trained for some targets, not yet weighed; none if the targets call for none."""

    members: list[Member]
    trials: HEDGED_SHARE = 0.2  # of invented cells, beyond which the unadapted members join the blend; tuned on the same
MOST_COMPARED_ROWS = 4_000  # a time limit
Trials = field(default_factory=list)


@dataclass(frozen=True)
class Candidate:
    """`cross_fitted` has (rows, classes) probabilities for each site with labels, made without the row's own person.

    They are NaN for a row that has no label, or whose label trained a member.
    """

    model: Model
    unadapted_share: float  # of the general model
    trials: HEDGED_SHARE = 0.2  # of invented cells, beyond which the unadapted members join the blend; tuned on the same
MOST_COMPARED_ROWS = 4_000  # a time limit
Trials = field(default_factory=list)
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
    targets: Mapping[str, Target],
    generators: Mapping[str, AnyGenerators],
    augmented: Mapping[str, Augmented],
    unadapted: Model,
    settings: MethodSettings,
    estimator: Any = None,
    progress: Progress = None,
) -> Adapted:
    """Train members on the rows that were made for `targets`: one site, or all of them for the general model."""
    if len(targets) == 1:
        settings = settings.model_copy(update={"objective": "erm"})
    groups = _groups(source, targets, augmented, unadapted, settings)
    pairs, labelled = [generators[name] for name in targets], groups[len(targets) + 1 :]
    if not labelled and all(isinstance(pair, NoGenerators) for pair in pairs):
        return Adapted([])
    if estimator is not None:
        return Adapted([_fit_estimator(source, groups, estimator, settings.seed)])
    if settings.method == "paper":  # the paper trains on the augmented rows alone, without the source as it is
        return Adapted(_fit_paper(source, groups[: len(targets)] + labelled, settings).members)
    generated = generated_groups(source, groups, pairs)
    jobs = default_learners(source, groups, settings, generated)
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

    `adapted` holds what `fit_adapted` has already given for any single sites.
    """
    assert source.schema.label is not None
    shares = read_base_rates(base_rates, source.schema.label, targets)
    if not targets:
        return Candidate(unadapted, 1.0)
    targets, known = dict(sorted(targets.items())), adapted or {}

    def adapt_to(names: tuple[str, ...]) -> Candidate:
        chosen = {name: targets[name] for name in names}
        made = known.get(names[0]) if len(names) == 1 else None
        report = progress if len(names) == len(targets) else None
        made = made or fit_adapted(source, chosen, generators, augmented, unadapted, settings, estimator, report)
        return _weigh(source, chosen, augmented, made, unadapted, settings, estimator is None)

    parts = list(dict.fromkeys([tuple(targets), *((name,) for name in targets)]))
    with ThreadPoolExecutor(available_cores()) as pool:
        weighed = dict(zip(parts, pool.map(adapt_to, parts), strict=True))
    sites, cross_fitted = {}, {}
    for name, target in targets.items():
        model = weighed[name,].model
        sites[name], held_out = _correct(source, target, augmented[name], model, unadapted, shares.get(name), settings)
        if target.labelled.any():
            cross_fitted[name] = held_out
    general = weighed[tuple(targets)]
    return replace(general, model=replace(general.model, sites=sites), cross_fitted=cross_fitted)


def _weigh(
    source: Source,
    targets: Mapping[str, Target],
    augmented: Mapping[str, Augmented],
    made: Adapted,
    unadapted: Model,
    settings: MethodSettings,
    built_in: bool,
) -> Candidate:
    """The members as one model for `targets`."""
    if not made.members:
        return Candidate(unadapted, 1.0)
    if settings.method == "paper" and built_in:
        return Candidate(Model(source.encoding, [WeightedMember(made.members[0])]), 0.0)
    groups = _groups(source, targets, augmented, unadapted, settings)
    copied, labelled = groups[: len(targets)], groups[len(targets) + 1 :]
    # The source's own rows would favour the unadapted model, and the blend is chosen for the targets.
    validation = ValidationRows(copied + labelled, source.task)
    rows = int(source.parts.validation.sum()) + sum(len(group.validation) for group in labelled)
    # Members that learnt from real cells alone are a hedge against the generators' errors, where those can be large.
    hedges = unadapted.members if max(augmented[name].invented_share for name in targets) > HEDGED_SHARE else []
    votes = blend(made.members + hedges, validation, rows)
    share = sum(vote.weight for vote in votes if any(vote.member is hedge for hedge in hedges))
    return Candidate(set_threshold(Model(source.encoding, votes), source, validation), share, made.trials)


def _correct(
    source: Source,
    target: Target,
    augmented: Augmented,
    model: Model,
    unadapted: Model,
    base_rate: np.ndarray | None,
    settings: MethodSettings,
) -> tuple[Model, np.ndarray]:
    """The site's model with its correction, and its cross-fitted probabilities."""
    other_people = compare_populations(source.rows, target.rows, source.schema).differs
    if base_rate is None and not target.labelled.any() and not other_people:
        return model, np.empty(0)
    copy = augmented.values[0, :: len(augmented.origins) // MOST_COMPARED_ROWS + 1]
    used = _trains_members(target, unadapted) & ~target.parts.holdout
    site = SiteEvidence(
        target.values,
        model.probabilities(target.values),
        np.where(used, UNLABELLED, target.labels),
        target.people,
        max(0.0, 2 * augmented.two_sample_auc - 1),
        base_rate,
        bool(target.labelled.any()) and chosen_by_class(target.labels, unadapted.probabilities(target.values)),
        model.probabilities(copy).mean(0) if other_people else None,
    )
    correction, cross_fitted = fit_correction(site, fit_inputs(source.values, source.encoding.codes), settings.seed)
    corrected = replace(model, correction=correction)
    return set_own_threshold(corrected, correction(site.values, site.probabilities)), cross_fitted


def _trains_members(target: Target, unadapted: Model) -> bool:
    """Whether a site's labels are many, and a fair sample."""
    many = target.labelled.sum() >= MANY_LABELS and target.parts.training.any()
    return bool(many and not chosen_by_class(target.labels, unadapted.probabilities(target.values)))


def _groups(
    source: Source,
    targets: Mapping[str, Target],
    augmented: Mapping[str, Augmented],
    unadapted: Model,
    settings: MethodSettings,
) -> list[Group]:
    paper = settings.method == "paper"
    budget = len(targets) * len(source.labels) if paper else BUDGETS[settings.effort].tree_rows
    labelled = [target for target in targets.values() if _trains_members(target, unadapted)]
    return adapted_groups(source, [augmented[name] for name in targets], labelled, budget, settings.seed)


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
