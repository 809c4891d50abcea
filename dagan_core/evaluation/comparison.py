"""Compare the candidate with the unadapted model and the champion, on every target and on the source."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.evaluation.bootstrap import gain
from dagan_core.evaluation.judging import Evidence, Models, ask, bootstrap_of, judge
from dagan_core.evaluation.predictions import ChampionFault, Classifier, at_site, correction_of, schema_of
from dagan_core.evaluation.provenance import History, digest_rows
from dagan_core.evaluation.results import Evaluation, Gain
from dagan_core.evaluation.sites import Holdout, Site
from dagan_core.evaluation.suspicions import SMALLEST_REMAINDER, suspect_source
from dagan_core.evaluation.trust import ENOUGH_ROWS, LARGEST_TWO_SAMPLE_RISE
from dagan_core.splits import whole_people

_UNFAIR = (
    "may have been trained on the source rows that are held out, and not every target has the "
    f"{ENOUGH_ROWS} labels that could judge it instead"
)


def evaluate(
    source: Source,
    targets: Mapping[str, Target],
    augmented: Mapping[str, Augmented],
    candidate: Classifier,
    unadapted: Classifier,
    champion: Classifier | None,
    seed: int,
    *,
    cross_fitted: Mapping[str, np.ndarray] | None = None,
    history: History | None = None,
) -> Evaluation:
    """Judge the models on held-out source rows, as they are and re-masked like each target, and on target labels.

    With the candidate's `cross_fitted` probabilities, all of a site's few labels judge, rather than half.
    Without a `history`, the champion is taken to have held out the same rows as the candidate.
    """
    models = {"candidate": candidate, "unadapted": unadapted} | ({} if champion is None else {"champion": champion})
    sites = [
        Site(
            name,
            source,
            target.beside(source),
            augmented[name],
            {role: at_site(model, name) for role, model in models.items()},
            (cross_fitted or {}).get(name),
            history,
        )
        for name, target in targets.items()
    ]
    try:
        found = _evaluate(source, sites, models, history, seed)
        return found if champion is None else _with_suspicions(found, source, sites, champion, history, seed)
    except ChampionFault as fault:
        sites = [replace(site, models=_without_champion(site.models)) for site in sites]
        found = _evaluate(source, sites, _without_champion(models), None, seed)
        return found.model_copy(update={"champion_fault": fault.clause})


def _evaluate(source: Source, sites: list[Site], models: Models, history: History | None, seed: int) -> Evaluation:
    rng = np.random.default_rng(seed)
    holdout = _holdout(source, sites, models, history, rng)
    answers = ask(holdout.models, source.rows[holdout.chosen], source)
    draws = holdout.bootstrap.over(source.people[holdout.chosen])
    on_source = judge(answers, source.labels[holdout.chosen], draws, source)
    found = {site.name: site.evaluate(holdout, rng) for site in sites}
    deciding = [evidence for _, evidence in found.values()] or [on_source]
    over_champion = _pool(deciding, "champion") if all("champion" in each.losses for each in deciding) else None
    return Evaluation(
        targets={name: target for name, (target, _) in found.items()},
        source=on_source.judgement,
        over_unadapted=_pool(deciding, "unadapted"),
        over_champion=over_champion,
        champion_fault=_UNFAIR if "champion" in models and over_champion is None else None,
    )


def _holdout(
    source: Source, sites: list[Site], models: Models, history: History | None, rng: np.random.Generator
) -> Holdout:
    """The rows that no model learnt from. Where too few are left for the champion, the others are judged without it."""
    chosen = source.parts.holdout
    if sites:  # a large source is sampled
        chosen = chosen & np.isin(np.arange(len(chosen)), np.concatenate([site.augmented.origins for site in sites]))
    if history is not None and "champion" in models:
        fair = chosen & ~_learnt_by_champion(source, sites, history)
        if len(np.unique(source.people[fair])) >= min(ENOUGH_ROWS, len(np.unique(source.people[chosen])) / 2):
            chosen, models = fair, {**models, "champion": history.stand_in or models["champion"]}
        else:
            models = _without_champion(models)
    # One bootstrap for all targets: their estimates rest on the same source rows, and so err together.
    bootstrap = bootstrap_of(source.people[chosen], source, rng)
    return Holdout(chosen & np.isin(source.people, bootstrap.units), bootstrap, models)


def _learnt_by_champion(source: Source, sites: list[Site], history: History) -> np.ndarray:
    """(rows,) as source rows, or as a target's before they were added to the source."""
    if history.learnt is None:
        return np.ones(len(source.labels), bool)
    at_targets = np.zeros(len(source.labels), bool)
    for site in sites:
        if site.target.shared is not None and history.provenance and history.provenance.had_labels_of(site.name):
            at_targets[site.target.shared] = True
    return history.learnt | whole_people(at_targets, source.people)


def _with_suspicions(
    found: Evaluation, source: Source, sites: list[Site], champion: Classifier, history: History | None, seed: int
) -> Evaluation:
    provenance = history.provenance if history else None
    accepted, known = (provenance.label_faults, provenance.two_sample_aucs) if provenance else ([], {})
    suspicions = suspect_source(source, champion, schema_of(champion), provenance)
    reservations = []
    for site in sites:
        target, before = found.targets[site.name], correction_of(site.models["champion"])
        suspicions += [fault for fault in target.label_faults if fault not in accepted]
        if before and (left := int(site.target.labelled.sum())) < SMALLEST_REMAINDER * before.labels:
            reservations.append(
                f'The champion was corrected with {before.labels:,} labels from "{site.name}", and {left:,} are left.'
            )
        if not target.trusted and target.two_sample_auc > known.get(site.name, 1) + LARGEST_TWO_SAMPLE_RISE:
            reservations.append(
                f'The rows of "{site.name}" are no longer as the champion knew them: {target.doubts[0]}.'
            )
    digest = digest_rows(source, [site.target for site in sites])
    reseeded = provenance is not None and provenance.rows_digest == digest and provenance.seed != seed
    return found.model_copy(update={"suspicions": suspicions, "reservations": reservations, "reseeded": reseeded})


def _without_champion(models: Models) -> Models:
    return {role: model for role, model in models.items() if role != "champion"}


def _pool(evidence: list[Evidence], rival: str) -> Gain:
    """The gain over one rival in mean log-loss, every target weighing the same."""
    own, other = (np.mean([each.losses[role] for each in evidence], axis=0) for role in ("candidate", rival))
    unconfirmed = float(np.mean([each.unconfirmed for each in evidence])) if rival == "champion" else 0.0
    return gain(own, other, float(np.mean([each.allowances[rival] for each in evidence])), unconfirmed)
