"""Weighing classifiers on validation rows, and choosing a rare class's threshold."""

from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from dagan_core.data.datasets import Source
from dagan_core.evaluation.metrics import likelihoods
from dagan_core.fitting.mixture_weights import fit_mixture_weights
from dagan_core.fitting.temperature import fit_temperature
from dagan_core.learners.validation import ValidationRows
from dagan_core.scoring.model import Member, Model, WeightedMember
from dagan_core.scoring.network import Network, softmax

EM_ROUNDS, WEIGHT_STEPS = 4, 200  # time limits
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
    logits, labels = [member.logits(validation.values) for member in members], validation.labels
    counts, prior = rows * validation.weights, np.full(len(members), WEIGHT_PRIOR / len(members))
    scales = [1.0] * len(members)
    for _ in range(EM_ROUNDS):  # each member's temperature is fitted on the rows that it is responsible for
        right = np.stack([likelihoods(labels, softmax(scale * own)) for scale, own in zip(scales, logits, strict=True)])
        weights = fit_mixture_weights(right, counts, prior, WEIGHT_STEPS)
        responsible = counts * weights[:, None] * right / (weights @ right)
        scales = [fit_temperature(logits[i], labels, own, TEMPERATURE_PRIOR) for i, own in enumerate(responsible)]
    kept = np.flatnonzero(weights >= min(SMALLEST_WEIGHT, weights.max()))
    return [WeightedMember(members[i], float(weights[i] / weights[kept].sum()), scales[i]) for i in kept]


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
    chances = model.probabilities(validation.values)[:, rare]
    return replace(
        model, threshold=_best_threshold(chances, validation.labels == rare, validation.weights), rare_class=rare
    )


def set_own_threshold(model: Model, probabilities: np.ndarray) -> Model:
    """`set_threshold` for a corrected site, whose rows' (rows, classes) probabilities stand in for their labels."""
    shares = probabilities.mean(0)
    rare = int(shares.argmin())
    if len(shares) > 2 or shares[rare] >= RARE:
        return replace(model, threshold=None)
    chances = probabilities[:, rare]
    return replace(model, threshold=_best_threshold(chances, chances, np.ones(len(chances))), rare_class=rare)


def _best_threshold(chances: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(-chances, kind="stable")
    found = (weights * truth)[order].cumsum()
    # For calibrated probabilities the best threshold is half the best F1 (Lipton et al., 2014), which is far
    # steadier than the place of the peak itself.
    return float((found / (found[-1] + weights[order].cumsum())).max())
