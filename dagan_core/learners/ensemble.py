"""Weighing classifiers on tuning rows, and choosing a rare class's threshold."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import xlogy

from dagan_core.data.datasets import Source
from dagan_core.learners.validation import Tuning
from dagan_core.scoring.model import Member, Model, WeightedMember
from dagan_core.scoring.network import Network, softmax

SMALLEST_WEIGHT = 0.04
WEIGHT_PRIOR, SHARPNESS_PRIOR = 5.0, 20.0  # nats that pull weights towards even, and sharpness towards 1
RARE = 0.15
TRUSTED_TWO_SAMPLE_AUC, DOUBTED_TWO_SAMPLE_AUC, PREMIUM = 0.7, 0.9, 0.1
# A smaller part than these would double the cost of serving, and change next to nothing.
HEDGE_SHARES = (0, 0.3, 0.4, 0.5, 0.6, 0.7, 1)
LEAST_PREMIUM, STEADYING_ROWS = 0.003, 100


def blend(members: list[Member], tuning: Tuning, rows: float, two_sample_auc: float = 0.5) -> list[WeightedMember]:
    """The votes with the least log-loss on the tuning rows, of which `rows` are not copies of one another.

    The less those rows look like the target's, the less they count against even weights.
    """
    if not tuning.enough:
        return [WeightedMember(member, 1 / len(members)) for member in members]
    rows *= float(np.interp(two_sample_auc, [TRUSTED_TWO_SAMPLE_AUC, DOUBTED_TWO_SAMPLE_AUC], [1, 0.1]))
    logits = np.stack([member.logits(tuning.values) for member in members])
    own = logits[:, np.arange(len(tuning.labels)), tuning.labels]

    def penalised(point: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient, at the log-odds of the weights followed by the logarithms of sharpness."""
        odds, stretch = point.reshape(2, -1)
        weights, sharpness = softmax(odds[None])[0], np.exp(stretch)
        chances = np.stack([softmax(factor * part) for factor, part in zip(sharpness, logits, strict=True)])
        right = weights[:, None] * np.stack([tuning.right(part) for part in chances])
        credit = right / right.sum(0) * tuning.weights
        slopes = [weights - credit.sum(1), sharpness * (credit * ((chances * logits).sum(2) - own)).sum(1)]
        prior = -WEIGHT_PRIOR * np.log(weights).mean() + SHARPNESS_PRIOR * stretch @ stretch
        pulls = [WEIGHT_PRIOR * (weights - 1 / len(weights)), 2 * SHARPNESS_PRIOR * stretch]
        return -np.log(right.sum(0)) @ tuning.weights + prior / rows, np.ravel(slopes) + np.ravel(pulls) / rows

    start = np.zeros(2 * len(members))
    odds, stretch = minimize(penalised, start, jac=True, bounds=[(-5, 5)] * len(start), tol=1e-5).x.reshape(2, -1)
    weights = softmax(odds[None])[0]
    kept = np.flatnonzero(weights >= min(SMALLEST_WEIGHT, weights.max()))
    return [
        WeightedMember(members[i], float(weights[i] / weights[kept].sum()), float(np.exp(stretch[i]))) for i in kept
    ]


def clearly_better(adapted: np.ndarray, unadapted: np.ndarray, tuning: Tuning, rows: int) -> bool:
    """Whether the adapted (rows, classes) probabilities gain over two standard errors, and over two nats in all."""
    if not tuning.enough:
        return False
    gains = np.log(tuning.right(adapted) / tuning.right(unadapted))
    return bool(gains @ tuning.weights > 2 * max(gains.std() / rows**0.5, 1 / rows))


def hedge(adapted: np.ndarray, unadapted: np.ndarray, tuning: Tuning, rows: int, two_sample_auc: float) -> float:
    """The unadapted model's share in the candidate, from both models' (rows, classes) probabilities.

    Tuning rows come from the generators, and so flatter the adapted model. The unadapted one therefore gets as large a
    share, up to a half, as fits in a premium: 0.3% of the loss, and up to 3% more where the augmented rows are easy to
    tell from the target's. It gets more than half only by doing better.
    """
    if not tuning.enough:
        return 0.5
    # A few labels would pick a share by luck, so they are steadied with the adapted model's own beliefs.
    truth = (rows * np.eye(adapted.shape[1])[tuning.labels] + STEADYING_ROWS * adapted) / (rows + STEADYING_ROWS)
    shares = np.array(HEDGE_SHARES)
    mixed = (adapted + share * (unadapted - adapted) for share in shares)
    losses = np.array([-xlogy(truth, chances + 1e-9).sum(1) @ tuning.weights for chances in mixed])
    affordable = losses.min() * (1 + LEAST_PREMIUM + PREMIUM * max(0, two_sample_auc - TRUSTED_TWO_SAMPLE_AUC))
    return float(max(shares[losses.argmin()], min(0.5, shares[losses <= affordable].max())))


def mix(adapted: Model, unadapted: Model, unadapted_share: float) -> Model:
    parts = [(adapted, 1 - unadapted_share), (unadapted, unadapted_share)]
    votes = [replace(vote, weight=vote.weight * part) for model, part in parts if part for vote in model.votes]
    return replace(adapted, votes=votes)


def favour_networks(model: Model, two_sample_auc: float) -> Model:
    """Give networks up to twice their weight where values have shifted too, which harms trees more."""
    factor = float(np.interp(two_sample_auc, [TRUSTED_TWO_SAMPLE_AUC, DOUBTED_TWO_SAMPLE_AUC], [1, 2]))
    weights = [vote.weight * (factor if isinstance(vote.member, Network) else 1) for vote in model.votes]
    votes = [replace(vote, weight=weight / sum(weights)) for vote, weight in zip(model.votes, weights, strict=True)]
    return replace(model, votes=votes)


def set_threshold(model: Model, source: Source, tuning: Tuning) -> Model:
    """Where one of two classes is rare, predict it from the probability that gives the best F1 on the tuning rows."""
    shares = np.bincount(source.labels[source.training]) / source.training.sum()
    rare = int(shares.argmin())
    if len(shares) > 2 or shares[rare] >= RARE or not (tuning.labels == rare).any():
        return model
    order = np.argsort(-model.probabilities(tuning.values)[:, rare], kind="stable")
    found = (tuning.weights * (tuning.labels == rare))[order].cumsum()
    # For calibrated probabilities the best threshold is half the best F1 (Lipton et al., 2014), which is far
    # steadier than the place of the peak itself.
    best_f1 = (2 * found / (found[-1] + tuning.weights[order].cumsum())).max()
    return replace(model, threshold=float(best_f1 / 2), rare_class=rare)
