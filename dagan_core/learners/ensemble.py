"""Weighing classifiers on validation rows, and choosing a rare class's threshold."""

from dataclasses import replace

import numpy as np

from dagan_core.data.datasets import Source
from dagan_core.evaluation.metrics import likelihoods
from dagan_core.fitting.mixture_weights import fit_mixture_weights
from dagan_core.fitting.temperature import fit_temperature
from dagan_core.learners.validation import ValidationRows
from dagan_core.scoring.model import Member, Model, WeightedMember
from dagan_core.scoring.network import softmax

EM_ROUNDS, WEIGHT_STEPS = 4, 200  # time limits
# Tuned on the shift benchmark.
SMALLEST_WEIGHT = 0.04  # a member with less is not worth serving
WEIGHT_PRIOR, TEMPERATURE_PRIOR = 5.0, 20.0  # nats that pull weights towards even, and temperatures towards 1
RARE = 0.15  # of the rows; a class with fewer gets a threshold


def blend(members: list[Member], validation: ValidationRows, rows: int) -> list[WeightedMember]:
    """The weights and temperatures with the least log-loss on the validation rows, which copy `rows` real ones."""
    if not validation.enough:
        return [WeightedMember(member, 1 / len(members)) for member in members]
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


def set_threshold(model: Model, source: Source, validation: ValidationRows) -> Model:
    """Where one of two classes is rare, predict it from the probability with the best validation F1."""
    shares = source.task.shares(source.labels[source.parts.training])
    rare = int(shares.argmin())
    if len(shares) > 2 or shares[rare] >= RARE or not (validation.labels == rare).any():
        return model
    rare_proba = model.probabilities(validation.values)[:, rare]
    return replace(
        model, threshold=_best_threshold(rare_proba, validation.labels == rare, validation.weights), rare_class=rare
    )


def set_own_threshold(model: Model, probabilities: np.ndarray) -> Model:
    """`set_threshold` for a corrected site, whose rows' (rows, classes) probabilities stand in for their labels."""
    shares = probabilities.mean(0)
    rare = int(shares.argmin())
    if len(shares) > 2 or shares[rare] >= RARE:
        return replace(model, threshold=None)
    rare_proba = probabilities[:, rare]
    return replace(model, threshold=_best_threshold(rare_proba, rare_proba, np.ones(len(rare_proba))), rare_class=rare)


def _best_threshold(rare_proba: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(-rare_proba, kind="stable")
    found = (weights * truth)[order].cumsum()
    # For calibrated probabilities the best threshold is half the best F1 (Lipton et al., 2014), which is far
    # steadier than the place of the peak itself.
    return float((found / (found[-1] + weights[order].cumsum())).max())
