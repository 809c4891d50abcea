"""Fitting a site's correction to whatever the site can tell."""

from dataclasses import dataclass, replace

import numpy as np

from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.evaluation.metrics import row_losses
from dagan_core.fitting.class_shares import share_factors
from dagan_core.learners.base_rates import complete_shares
from dagan_core.learners.ensemble import set_own_threshold
from dagan_core.learners.inputs import fit_inputs
from dagan_core.learners.sites.linear import Prior, fit_linear
from dagan_core.learners.sites.residual_trees import MANY_LABELS, fit_residual_trees
from dagan_core.learners.sites.selective_labels import chosen_by_class
from dagan_core.profile.population import compare_populations
from dagan_core.scoring.correction import Correction, as_log
from dagan_core.scoring.model import Model
from dagan_core.scoring.network import NetworkInputs, softmax
from dagan_core.settings import MethodSettings
from dagan_core.task import UNLABELLED

FOLDS = 5
MOST_ROWS = (
    20_000  # limits on time and memory: rows that stand for a table, and labels that the linear terms learn from
)
# Tuned on the development sites.
NEAR_AND_FAR = (0.65, 0.95)  # two-sample AUCs
UNSEEN_MIX, LARGEST_SEEN_MIX = 0.2, 1.0  # a share, and log-odds; see `_expected_bias`


@dataclass(frozen=True)
class SiteEvidence:
    """All of one site's rows, with what the model says of them and what is known."""

    values: np.ndarray  # (rows, width)
    probabilities: np.ndarray  # (rows, classes) before any correction
    labels: np.ndarray  # (rows,)
    people: np.ndarray  # (rows,) equal for the rows of one person
    distance: float  # from 0, where its rows look like the source's, to 1
    base_rate: np.ndarray | None = None  # (classes,) NaN for a class that is left open
    shares_in_source: np.ndarray | None = None  # (classes,) the model's mean there, given if the site's people differ


def fit_site(
    source: Source,
    target: Target,
    augmented: Augmented,
    model: Model,
    settings: MethodSettings,
    base_rate: np.ndarray | None,
) -> tuple[Model, np.ndarray]:
    """The site's model with its correction, and its (rows, classes) cross-fitted probabilities if it has labels."""
    other_people = settings.method != "paper" and compare_populations(source.rows, target.rows, source.schema).differs
    if base_rate is None and not target.labelled.any() and not other_people:
        return model, np.empty(0)
    site = SiteEvidence(
        target.values,
        model.probabilities(target.values),
        target.labels,
        target.people,
        float(np.interp(augmented.two_sample_auc, NEAR_AND_FAR, [0, 1])),
        base_rate,
        model.probabilities(_sample(augmented.values[0])).mean(0) if other_people else None,
    )
    codes = source.encoding.codes
    inputs = fit_inputs(np.r_[_sample(source.values), _sample(target.values)], codes)
    correction, cross_fitted = fit_correction(site, inputs, codes, settings.seed)
    corrected = replace(model, correction=correction)
    if base_rate is None and not correction.labels:
        return corrected, cross_fitted
    return set_own_threshold(corrected, correction(_sample(site.values), _sample(site.probabilities))), cross_fitted


def fit_correction(
    site: SiteEvidence, inputs: NetworkInputs, codes: np.ndarray, seed: int
) -> tuple[Correction, np.ndarray]:
    """The correction, and (rows, classes) probabilities by cross-fitting, which are NaN for a row without a label."""
    selective, labelled = chosen_by_class(site.labels, site.probabilities), site.labels != UNLABELLED
    values, proba, labels = site.values[labelled], site.probabilities[labelled], site.labels[labelled]
    features, logits = inputs(_sample(site.values)), as_log(_sample(site.probabilities))
    before = _meet_base_rate(Correction(_expected_bias(site).tolist()), site, site.base_rate)
    centres = logits.mean(0), features.mean(0), float(features.var(0).sum())
    prior = Prior(np.array(before.bias), site.distance, selective, *centres)

    def linear(rows: np.ndarray) -> Correction:
        rows = _sample(rows.nonzero()[0])
        return fit_linear(values[rows], as_log(proba[rows]), labels[rows], inputs, prior)

    people, whose = np.unique(site.people[labelled], return_inverse=True)
    folds = np.random.default_rng(seed).permutation(len(people))[whose] % FOLDS
    held = [folds == fold for fold in np.unique(folds)]
    fitted = [*(linear(~rows) for rows in held), linear(np.ones(len(labels), bool))]

    def held_out_logits() -> np.ndarray:
        found = np.empty(proba.shape)
        for rows, without in zip(held, fitted, strict=False):
            found[rows] = without.logits(values[rows], proba[rows])
        return found

    if len(people) >= MANY_LABELS and not selective:
        by_fold, whole = fit_residual_trees(values, labels, held_out_logits(), folds, codes, seed)
        fitted = [
            replace(each, terms=(*each.terms, trees)) for each, trees in zip(fitted, [*by_fold, whole], strict=True)
        ]
    if selective:  # choosing rows by class leaves the slopes valid, but not the bias (Prentice and Pyke, 1979)
        fitted = [_meet_base_rate(each, site, softmax(logits + before.bias).mean(0)) for each in fitted]
    fitted = [_meet_base_rate(each, site, site.base_rate) for each in fitted]

    cross_fitted, correction = np.full(site.probabilities.shape, np.nan), fitted[-1]
    cross_fitted[labelled] = softmax(held_out_logits())
    optimism = (row_losses(labels, cross_fitted[labelled]) - row_losses(labels, correction(values, proba))).sum()
    if site.base_rate is not None:
        shares = correction(_sample(site.values), _sample(site.probabilities)).mean(0)
        correction = replace(correction, base_rate=shares.round(4).tolist())
    return replace(correction, labels=len(labels), optimism=float(optimism), selective=selective), cross_fitted


def _expected_bias(site: SiteEvidence) -> np.ndarray:
    """(classes,) the bias before any label.

    People who look less ill in the columns tend to be less ill in other ways too, so a site's base rate usually lies a
    little beyond where the model puts it. This is a small part of one step of label-shift EM, which in full does harm.
    """
    if site.shares_in_source is None:
        return np.zeros(site.probabilities.shape[1])
    seen = as_log(site.probabilities.mean(0)) - as_log(site.shares_in_source)
    return UNSEEN_MIX * seen / max(1, np.ptp(seen) / LARGEST_SEEN_MIX)


def _meet_base_rate(correction: Correction, site: SiteEvidence, base_rate: np.ndarray | None) -> Correction:
    """The correction, with the bias that gives the site's rows those mean probabilities."""
    if base_rate is None:
        return correction
    proba = correction(_sample(site.values), _sample(site.probabilities))
    shares = complete_shares(base_rate, proba.mean(0))
    # A class that a site has not met yet is not impossible there.
    shares = np.where(shares > 0, shares, 0.5 / (len(site.values) + len(shares)))
    return replace(correction, bias=(correction.bias + np.log(share_factors(proba, shares / shares.sum()))).tolist())


def _sample(rows: np.ndarray) -> np.ndarray:
    """At most `MOST_ROWS`, and the same ones from any array of that length."""
    return (
        rows if len(rows) <= MOST_ROWS else rows[np.random.default_rng(0).choice(len(rows), MOST_ROWS, replace=False)]
    )
