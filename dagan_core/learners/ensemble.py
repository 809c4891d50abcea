"""Weighing classifiers on validation rows, and choosing a rare class's threshold."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import xlogy

from dagan_core.data.datasets import Source
from dagan_core.evaluation.metrics import likelihoods
from dagan_core.learners.validation import ValidationRows
from dagan_core.scoring.model import Member, Model, WeightedMember
from dagan_core.scoring.network import Network, softmax

# Tuned on the shift benchmark.
SMALLEST_WEIGHT = 0.04  # a member with less is not worth serving
WEIGHT_PRIOR, TEMPERATURE_PRIOR = 5.0, 20.0  # nats that pull weights towards even, and temperatures towards 1
RARE = 0.15  # of the rows; a class with fewer gets a threshold
SHIFT_AUCS = (0.7, 0.9)  # two-sample AUCs between which values go from "not shifted" to "clearly shifted"
SHIFTED_ROW_WORTH, SHIFTED_NETWORK_FACTOR = 0.1, 2  # at the upper end: what a row counts for, and a network's weight
UNADAPTED_WEIGHTS = (0, 0.3, 0.4, 0.5, 0.6, 0.7, 1)  # a smaller part would double the cost of serving for little
TOLERATED_LOSS, TOLERATED_LOSS_PER_AUC = 0.003, 0.1  # shares of the loss; the second counts above SHIFT_AUCS[0]
PRIOR_ROWS = 100  # imagined rows that are labelled by the adapted model's own probabilities


def blend(
    members: list[Member], validation: ValidationRows, rows: float, two_sample_auc: float = 0.5
) -> list[WeightedMember]:
    """The weights and temperatures with the least log-loss on the validation rows, which copy `rows` real ones.

    The less those rows look like the target's, the less they count against even weights.
    """
    if not validation.enough:
        return [WeightedMember(member, 1 / len(members)) for member in members]
    rows *= float(np.interp(two_sample_auc, SHIFT_AUCS, [1, SHIFTED_ROW_WORTH]))
    logits = np.stack([member.logits(validation.values) for member in members])
    own = logits[:, np.arange(len(validation.labels)), validation.labels]

    def penalised(point: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient, at the weights' logits followed by the log inverse temperatures."""
        weight_logits, log_scales = point.reshape(2, -1)
        weights, scales = softmax(weight_logits[None])[0], np.exp(log_scales)
        proba = np.stack([softmax(factor * part) for factor, part in zip(scales, logits, strict=True)])
        right = weights[:, None] * np.stack([likelihoods(validation.labels, part) for part in proba])
        posterior = right / right.sum(0) * validation.weights
        grad = [weights - posterior.sum(1), scales * (posterior * ((proba * logits).sum(2) - own)).sum(1)]
        prior = -WEIGHT_PRIOR * np.log(weights).mean() + TEMPERATURE_PRIOR * log_scales @ log_scales
        pulls = [WEIGHT_PRIOR * (weights - 1 / len(weights)), 2 * TEMPERATURE_PRIOR * log_scales]
        return -np.log(right.sum(0)) @ validation.weights + prior / rows, np.ravel(grad) + np.ravel(pulls) / rows

    start = np.zeros(2 * len(members))
    weight_logits, log_scales = minimize(penalised, start, jac=True, bounds=[(-5, 5)] * len(start), tol=1e-5).x.reshape(
        2, -1
    )
    weights = softmax(weight_logits[None])[0]
    kept = np.flatnonzero(weights >= min(SMALLEST_WEIGHT, weights.max()))
    return [
        WeightedMember(members[i], float(weights[i] / weights[kept].sum()), float(np.exp(log_scales[i]))) for i in kept
    ]


def clearly_better(adapted: np.ndarray, unadapted: np.ndarray, validation: ValidationRows, rows: int) -> bool:
    """Whether the adapted (rows, classes) probabilities gain over two standard errors, and over two nats in all."""
    if not validation.enough:
        return False
    gains = validation.row_losses(unadapted) - validation.row_losses(adapted)
    return bool(gains @ validation.weights > 2 * max(gains.std() / rows**0.5, 1 / rows))


def unadapted_weight(
    adapted: np.ndarray, unadapted: np.ndarray, validation: ValidationRows, rows: int, two_sample_auc: float
) -> float:
    """The unadapted model's share in the candidate, from both models' (rows, classes) probabilities.

    Validation rows come from the generators, and so favour the adapted model. The unadapted one therefore gets as much
    weight, up to a half, as keeps the loss within a tolerance of its lowest. It gets more only by doing better.
    """
    if not validation.enough:
        return 0.5
    # A few labels would pick a share by luck, so they are smoothed towards the adapted model's probabilities.
    truth = (rows * np.eye(adapted.shape[1])[validation.labels] + PRIOR_ROWS * adapted) / (rows + PRIOR_ROWS)
    shares = np.array(UNADAPTED_WEIGHTS)
    mixed = (adapted + share * (unadapted - adapted) for share in shares)
    losses = np.array([-xlogy(truth, proba + 1e-9).sum(1) @ validation.weights for proba in mixed])
    affordable = losses.min() * (1 + TOLERATED_LOSS + TOLERATED_LOSS_PER_AUC * max(0, two_sample_auc - SHIFT_AUCS[0]))
    return float(max(shares[losses.argmin()], min(0.5, shares[losses <= affordable].max())))


def mix(adapted: Model, unadapted: Model, unadapted_share: float) -> Model:
    parts = [(adapted, 1 - unadapted_share), (unadapted, unadapted_share)]
    votes = [replace(vote, weight=vote.weight * part) for model, part in parts if part for vote in model.votes]
    return replace(adapted, votes=votes)


def favour_networks(model: Model, two_sample_auc: float) -> Model:
    """Give networks up to twice their weight where values have shifted too, which harms trees more."""
    factor = float(np.interp(two_sample_auc, SHIFT_AUCS, [1, SHIFTED_NETWORK_FACTOR]))
    weights = [vote.weight * (factor if isinstance(vote.member, Network) else 1) for vote in model.votes]
    votes = [replace(vote, weight=weight / sum(weights)) for vote, weight in zip(model.votes, weights, strict=True)]
    return replace(model, votes=votes)


def set_threshold(model: Model, source: Source, validation: ValidationRows) -> Model:
    """Where one of two classes is rare, predict it from the probability with the best validation F1."""
    shares = source.task.shares(source.labels[source.parts.training])
    rare = int(shares.argmin())
    if len(shares) > 2 or shares[rare] >= RARE or not (validation.labels == rare).any():
        return model
    order = np.argsort(-model.probabilities(validation.values)[:, rare], kind="stable")
    found = (validation.weights * (validation.labels == rare))[order].cumsum()
    # For calibrated probabilities the best threshold is half the best F1 (Lipton et al., 2014), which is far
    # steadier than the place of the peak itself.
    best_f1 = (2 * found / (found[-1] + validation.weights[order].cumsum())).max()
    return replace(model, threshold=float(best_f1 / 2), rare_class=rare)
