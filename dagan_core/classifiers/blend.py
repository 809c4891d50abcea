"""Weighing classifiers on tuning rows."""

import numpy as np
from scipy.optimize import minimize

from dagan_core.classifiers.groups import Group
from dagan_core.scoring.model import Member, Vote
from dagan_core.scoring.network import softmax

SMALLEST_WEIGHT = 0.03
WEIGHT_PRIOR, SHARPNESS_PRIOR = 2.0, 12.0  # nats that pull weights towards even, and sharpness towards 1


def blend(members: list[Member], groups: list[Group], rows: int) -> tuple[list[Vote], float]:
    """The votes with the least log-loss on the groups' tuning rows, and that loss. `rows` of them are distinct."""
    groups = [group for group in groups if len(group.tuning.labels)]
    if not groups:
        return [Vote(member, 1 / len(members)) for member in members], 0.0
    labels = np.concatenate([group.tuning.labels for group in groups])
    values = np.concatenate([group.tuning.values for group in groups])
    shares = np.concatenate([np.full(len(g.tuning.labels), g.share / len(g.tuning.labels)) for g in groups])
    logits, each = np.stack([member.logits(values) for member in members]), np.arange(len(labels))

    def loss(point: np.ndarray) -> float:
        weights, sharpness = softmax(point[None, : len(members)])[0], np.exp(point[len(members) :])
        right = np.stack([softmax(s * z)[each, labels] for s, z in zip(sharpness, logits, strict=True)])
        return float(np.average(-np.log(weights @ right + 1e-12), weights=shares))

    def penalised(point: np.ndarray) -> float:
        weights = softmax(point[None, : len(members)])[0]
        prior = -WEIGHT_PRIOR * np.log(weights).mean() + SHARPNESS_PRIOR * np.square(point[len(members) :]).sum()
        return loss(point) + prior / rows

    point = minimize(penalised, np.zeros(2 * len(members)), method="L-BFGS-B", options={"maxiter": 15}).x
    weights, sharpness = softmax(point[None, : len(members)])[0], np.exp(point[len(members) :])
    kept = np.flatnonzero(weights >= min(SMALLEST_WEIGHT, weights.max()))
    return [Vote(members[i], float(weights[i] / weights[kept].sum()), float(sharpness[i])) for i in kept], loss(point)
