"""Fitting a site's correction to its base rate and its labels."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import xlogy

from dagan_core.evaluation.metrics import row_losses
from dagan_core.fitting.temperature import logit_losses
from dagan_core.learners.base_rates import complete_shares
from dagan_core.scoring.correction import Correction, as_log
from dagan_core.scoring.network import Network, NetworkInputs, softmax
from dagan_core.task import UNLABELLED

FOLDS = 5
# Tuned on the development sites. The prior's standard deviations: of the logits' scale, of their bias, and of all the
# columns' terms together, at a site that is plainly unlike the source.
SCALE_SPREAD, BIAS_SPREAD, COLUMNS_SPREAD = 0.25, 0.6, 0.5
FREE_SPREAD = 10.0  # of a bias that the labels are not to decide
BREADTHS = np.array([0.25, 1.0, 3.0])  # multiples of those spreads, between which the labels choose
NEAR_ODDS, FAR_ODDS = np.array([0.9, 0.09, 0.01]), np.array([0.25, 0.65, 0.1])  # of each breadth, before any label
UNSEEN_MIX, LARGEST_SEEN_MIX = 0.2, 1.0  # a share, and log-odds; see `_expected_bias`
SUSPICIOUS_LOG_ODDS, SUSPICION_PER_LOG_ODDS = 3.0, 2.0  # see `chosen_by_class`


@dataclass(frozen=True)
class SiteEvidence:
    """All of one site's rows, with what the model says of them and what is known."""

    values: np.ndarray  # (rows, width)
    probabilities: np.ndarray  # (rows, classes) before any correction
    labels: np.ndarray  # (rows,) UNLABELLED also where the label trained a member
    people: np.ndarray  # (rows,) equal for the rows of one person
    distance: float  # from 0, where its rows look like the source's, to 1
    base_rate: np.ndarray | None = None  # (classes,) NaN for a class that is left open
    selective: bool = False  # see `chosen_by_class`
    shares_in_source: np.ndarray | None = None  # (classes,) the model's mean there, given if the site's people differ


def chosen_by_class(labels: np.ndarray, probabilities: np.ndarray) -> bool:
    """Whether having a label seems to depend on the class, as where a site records only its confirmed cases.

    From all of a site's rows, and a model's probabilities for them. Two signs add up, as log-odds. The labels may be
    further from the expected shares than real base rates are. And if a class is favoured, the rows that have labels
    are those to which the model gives that class, which is not so if the class is simply common at the site.
    """
    labelled = labels != UNLABELLED
    if not labelled.any():
        return False
    expected = probabilities.mean(0).clip(1e-6, 1 - 1e-6)
    shares = (np.bincount(labels[labelled], minlength=len(expected)) + expected) / (labelled.sum() + 1)
    log_odds = np.log(shares / (1 - shares) * (1 - expected) / expected)[shares.argmax()]
    suspicion = SUSPICION_PER_LOG_ODDS * (log_odds - SUSPICIOUS_LOG_ODDS)
    if not labelled.all():
        at_random = labelled.mean()
        by_class = (probabilities @ (at_random * shares / expected).clip(max=1)).clip(1e-6, 1 - 1e-6)
        by_class = softmax(_match_mean(np.log(np.c_[by_class, 1 - by_class]), np.array([at_random, 1 - at_random])))[
            :, 0
        ]
        suspicion += (xlogy(labelled, by_class / at_random) + xlogy(~labelled, (1 - by_class) / (1 - at_random))).sum()
    return bool(suspicion > 0)


def fit_correction(site: SiteEvidence, inputs: NetworkInputs, seed: int) -> tuple[Correction, np.ndarray]:
    """The correction, and (rows, classes) cross-fitted probabilities, NaN without a label."""
    labelled, cross_fitted = np.flatnonzero(site.labels != UNLABELLED), np.full(site.probabilities.shape, np.nan)
    fitter = _Fitter(site, inputs)
    people, whose = np.unique(site.people[labelled], return_inverse=True)
    folds = np.random.default_rng(seed).permutation(len(people))[whose] % FOLDS
    for fold in np.unique(folds):
        held = labelled[folds == fold]
        cross_fitted[held] = fitter.fit(labelled[folds != fold])(site.values[held], site.probabilities[held])
    correction, labels = fitter.fit(labelled), site.labels[labelled]
    if not len(labelled):
        return correction, cross_fitted
    in_sample = correction(site.values[labelled], site.probabilities[labelled])
    optimism = (row_losses(labels, cross_fitted[labelled]) - row_losses(labels, in_sample)).sum()
    return replace(correction, labels=len(labelled), optimism=float(optimism), selective=site.selective), cross_fitted


class _Fitter:
    """A logistic regression on top of the model's logits, with normal priors.

    Logits and inputs are centred on the site's rows, so that the bias alone moves the base rate.
    """

    def __init__(self, site: SiteEvidence, inputs: NetworkInputs) -> None:
        self.site, self.inputs = site, inputs
        self.logits = as_log(site.probabilities)
        self.offset = self.logits + _expected_bias(site)
        if site.base_rate is not None:
            self.offset = _match_mean(self.offset, self._shares(self.offset))
        self.centred_logits = self.logits - self.logits.mean(0)
        self.features = inputs(site.values)
        self.centre = self.features.mean(0)
        self.features -= self.centre

    def fit(self, rows: np.ndarray) -> Correction:
        site, classes = self.site, self.logits.shape[1]
        scale, bias, terms = 0.0, np.zeros(classes), ()
        weights = np.zeros((self.inputs.width, classes))
        if len(rows):
            modes, evidence = zip(*(self._mode(rows, breadth) for breadth in BREADTHS), strict=True)
            odds = NEAR_ODDS + site.distance * (FAR_ODDS - NEAR_ODDS)
            scale, bias, weights = self._unpack(softmax((np.log(odds) + evidence)[None])[0] @ np.array(modes))
            terms = (Network(self.inputs, [weights.T], [-self.centre @ weights]),)
        moved = scale * self.centred_logits + self.features @ weights
        logits = self.offset + moved + bias
        if site.selective:
            # Choosing rows by class leaves the slopes valid, but not the bias (Prentice and Pyke, 1979).
            logits = _match_mean(self.offset + moved, softmax(self.offset).mean(0))
        shares = None if site.base_rate is None else self._shares(logits)
        if shares is not None:
            logits = _match_mean(logits, shares)
        bias = (logits - (1 + scale) * self.logits - self.features @ weights)[0]
        return Correction(bias.tolist(), float(1 + scale), terms, base_rate=None if shares is None else shares.tolist())

    def _shares(self, logits: np.ndarray) -> np.ndarray:
        assert self.site.base_rate is not None
        shares = complete_shares(self.site.base_rate, softmax(logits).mean(0))
        # A class that a site has not met yet is not impossible there.
        shares = np.where(shares > 0, shares, 0.5 / (len(logits) + len(shares)))
        return shares / shares.sum()

    def _unpack(self, parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        table = parameters[1:].reshape(-1, self.logits.shape[1])
        return parameters[0], table[0], table[1:]

    def _mode(self, rows: np.ndarray, breadth: float) -> tuple[np.ndarray, float]:
        """The posterior's mode under one breadth of prior, and the log evidence by Laplace's diagonal approximation."""
        offset, own, labels = self.offset[rows], self.centred_logits[rows], self.site.labels[rows]
        features, truth = np.c_[np.ones(len(rows)), self.features[rows]], np.eye(own.shape[1])[labels]
        each_column = breadth * COLUMNS_SPREAD / max(1.0, float(self.features.var(0).sum())) ** 0.5
        by_input = np.r_[
            FREE_SPREAD if self.site.selective else breadth * BIAS_SPREAD, [each_column] * self.inputs.width
        ]
        # The spreads are those of the difference between two classes' logits.
        spreads = np.r_[breadth * SCALE_SPREAD, np.repeat(by_input / 2**0.5, own.shape[1])]

        def logits_at(standardised: np.ndarray) -> np.ndarray:
            parameters = standardised * spreads
            return offset + parameters[0] * own + features @ parameters[1:].reshape(-1, own.shape[1])

        def loss(standardised: np.ndarray) -> tuple[float, np.ndarray]:
            logits = logits_at(standardised)
            errors = softmax(logits) - truth
            gradient = np.r_[(errors * own).sum(), (features.T @ errors).ravel()] * spreads + standardised
            return logit_losses(logits, labels).sum() + standardised @ standardised / 2, gradient

        found = minimize(loss, np.zeros(len(spreads)), jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
        proba, classes = softmax(logits_at(found.x)), own.shape[1]
        of_scale = ((proba * own**2).sum(1) - (proba * own).sum(1) ** 2).sum()
        # Of each input's weights, one for each class, all but one matter.
        free = (classes - 1) / classes
        of_inputs = (features.T**2 @ (proba * (1 - proba))).ravel() / free
        volume = np.log1p(of_scale * spreads[0] ** 2) + free * np.log1p(of_inputs * spreads[1:] ** 2).sum()
        return found.x * spreads, float(-found.fun - volume / 2)


def _expected_bias(site: SiteEvidence) -> np.ndarray:
    """(classes,) the bias before any label.

    People who look less ill in the columns tend to be less ill in other ways too, so a site's base rate usually lies a
    little beyond where the model puts it. This is a small part of one step of label-shift EM. Further steps do harm.
    """
    if site.shares_in_source is None:
        return np.zeros(site.probabilities.shape[1])
    seen = as_log(site.probabilities.mean(0)) - as_log(site.shares_in_source)
    return UNSEEN_MIX * seen / max(1, np.ptp(seen) / LARGEST_SEEN_MIX)


def _match_mean(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(rows, classes) `logits` plus the bias that makes their mean probabilities `shares`, by proportional fitting."""
    proba, factors = softmax(logits), np.ones(len(shares))
    for _ in range(500):
        step = shares / (factors * (proba.T @ (1 / (proba @ factors))) / len(proba))
        factors *= step
        if np.abs(step - 1).max() < 1e-5:
            break
    return logits + np.log(factors)
