"""A Bayesian logistic regression on top of a model's logits."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from dagan_core.fitting.temperature import logit_losses
from dagan_core.scoring.correction import Correction
from dagan_core.scoring.network import Network, NetworkInputs, softmax

# Tuned on the development sites. The prior's standard deviations: of the logits' scale, of their bias, and of all the
# columns' terms together, at a site that is plainly unlike the source.
SCALE_SPREAD, BIAS_SPREAD, COLUMNS_SPREAD = 0.25, 0.6, 0.5
BREADTHS = np.array([0.25, 1.0, 3.0])  # multiples of those spreads, between which the labels choose
NEAR_ODDS, FAR_ODDS = np.array([0.9, 0.09, 0.01]), np.array([0.15, 0.72, 0.13])  # of each breadth, before any label
FREE_SPREAD = 10.0  # of a bias that is to take up whatever shares the labels have


@dataclass(frozen=True)
class Prior:
    """Logits and inputs are centred on the site's rows, so that the bias alone moves the base rate."""

    bias: np.ndarray  # (classes,) expected before any label
    distance: float  # from 0, where the site's rows look like the source's, to 1
    free_bias: bool
    mean_logits: np.ndarray  # (classes,)
    mean_inputs: np.ndarray  # (inputs,)
    variance: float  # of the inputs, summed


def fit_linear(
    values: np.ndarray, logits: np.ndarray, labels: np.ndarray, inputs: NetworkInputs, prior: Prior
) -> Correction:
    """The mean of the posterior's modes under each breadth of prior, weighted by their evidence."""
    if not len(labels):
        return Correction(prior.bias.tolist())
    features = np.c_[np.ones(len(labels)), inputs(values) - prior.mean_inputs]
    modes, evidence = zip(*(_mode(features, logits, labels, prior, breadth) for breadth in BREADTHS), strict=True)
    odds = NEAR_ODDS + prior.distance * (FAR_ODDS - NEAR_ODDS)
    parameters = softmax((np.log(odds) + evidence)[None])[0] @ np.array(modes)
    scale, table = parameters[0], parameters[1:].reshape(-1, logits.shape[1])
    bias = prior.bias + table[0] - scale * prior.mean_logits
    return Correction(
        bias.tolist(), float(1 + scale), (Network(inputs, [table[1:].T], [-prior.mean_inputs @ table[1:]]),)
    )


def _mode(
    features: np.ndarray, logits: np.ndarray, labels: np.ndarray, prior: Prior, breadth: float
) -> tuple[np.ndarray, float]:
    """The scale and then (features, classes) weights; and the log evidence, by a diagonal Laplace approximation."""
    classes, centred = logits.shape[1], logits - prior.mean_logits
    by_feature = np.full(features.shape[1], breadth * COLUMNS_SPREAD / max(1.0, prior.variance) ** 0.5)
    by_feature[0] = FREE_SPREAD if prior.free_bias else breadth * BIAS_SPREAD
    # The spreads are those of the difference between two classes' logits.
    spreads, truth = np.r_[breadth * SCALE_SPREAD, np.repeat(by_feature / 2**0.5, classes)], np.eye(classes)[labels]

    def logits_at(standardised: np.ndarray) -> np.ndarray:
        parameters = standardised * spreads
        return logits + prior.bias + parameters[0] * centred + features @ parameters[1:].reshape(-1, classes)

    def loss(standardised: np.ndarray) -> tuple[float, np.ndarray]:
        corrected = logits_at(standardised)
        errors = softmax(corrected) - truth
        gradient = np.r_[(errors * centred).sum(), (features.T @ errors).ravel()] * spreads + standardised
        return logit_losses(corrected, labels).sum() + standardised @ standardised / 2, gradient

    found = minimize(loss, np.zeros(len(spreads)), jac=True, method="L-BFGS-B", options={"ftol": 1e-6, "maxiter": 100})
    proba, free = softmax(logits_at(found.x)), (classes - 1) / classes  # of a feature's weights, all but one matter
    of_scale = ((proba * centred**2).sum(1) - (proba * centred).sum(1) ** 2).sum()
    of_features = (features.T**2 @ (proba * (1 - proba))).ravel() / free
    volume = np.log1p(of_scale * spreads[0] ** 2) + free * np.log1p(of_features * spreads[1:] ** 2).sum()
    return found.x * spreads, float(-found.fun - volume / 2)
