"""Choosing among the models for each column, by weighing their held-out estimates."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from dagan_core.fitting.mixture_weights import fit_mixture_weights
from dagan_core.fitting.temperature import fit_temperature
from dagan_core.imputation.problem import Fit, Problem
from dagan_core.scoring.network import softmax

# Tuned on the imputation benchmark.
POOLED_CELLS = 150  # a column's weights lean on those of the table's other columns, as if by this many cells
SMALLEST_WEIGHT, RIDGE = 0.03, 0.002
FLOOR = 1e-9


@dataclass(frozen=True)
class Blend:
    """`weights[member][view]`, which sum to 1. Only a category has an `inverse_temperature`."""

    weights: dict[int, list[float]]
    inverse_temperature: float | None

    def __call__(self, estimates: dict[int, np.ndarray]) -> np.ndarray:
        """(rows, width) from each member's (views, rows, width)."""
        mean = sum(np.tensordot(weights, estimates[member], 1) for member, weights in self.weights.items())
        assert isinstance(mean, np.ndarray)
        return mean if self.inverse_temperature is None else softmax(self.inverse_temperature * np.log(mean + FLOOR))


def fit_blends(problem: Problem, fits: list[Fit]) -> dict[int, Blend]:
    """A blend for each output. Columns of one type that have the same views share evidence."""
    groups = defaultdict(list)
    for column in problem.layout.outputs:
        views = tuple(view for fit in fits if column in fit.holdout for view in fit.member.views)
        groups[bool(problem.layout.classes[column]), views].append(column)
    blends = {}
    for (is_category, _), columns in groups.items():
        evidence = [_evidence(problem, fits, column) for column in columns]
        for column, weights in zip(columns, (_weigh_classes if is_category else _weigh_numbers)(evidence), strict=True):
            blends[column] = _assemble(problem, fits, column, weights)
    return blends


def holdout_loss(problem: Problem, fit: Fit, column: int) -> float:
    """The log loss or squared error of the member's best view."""
    outcomes, weights = _evidence(problem, [fit], column)
    losses = -np.log(outcomes) if problem.layout.classes[column] else outcomes**2
    return float((losses @ weights).min() / max(weights.sum(), FLOOR))


def _evidence(problem: Problem, fits: list[Fit], column: int) -> tuple[np.ndarray, np.ndarray]:
    """(views, cells) the probability given to the truth, or the error; and (cells,) their weights."""
    rows = problem.holdout(column)
    truth, views = problem.inputs.values[rows, column], [fit.holdout[column] for fit in fits if column in fit.holdout]
    if problem.layout.classes[column]:
        outcomes = [each[:, np.arange(len(rows)), truth.astype(int)] + FLOOR for each in views]
    else:
        outcomes = [each[:, :, 0] - truth for each in views]
    return np.concatenate(outcomes), problem.weights[rows]


def _weigh_numbers(evidence: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """Least squares among weights that are not negative and sum to 1."""
    products = []
    for errors, weights in evidence:
        product = errors * weights @ errors.T
        products.append(product * weights.sum() / (np.median(product.diagonal()) + FLOOR))
    pooled = sum(products) / max(sum(weights.sum() for _, weights in evidence), FLOOR)
    found = []
    for product in products:
        total = product + POOLED_CELLS * pooled + FLOOR * np.eye(len(product))
        root = np.linalg.cholesky(total + RIDGE * np.diag(total.diagonal()))
        weights = nnls(root.T, np.linalg.solve(root, np.ones(len(root))))[0]
        found.append(weights / weights.sum())
    return found


def _weigh_classes(evidence: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """The likeliest mixture weights, with those of all the columns together as each one's prior."""

    proba, weights = (np.concatenate(parts, -1) for parts in zip(*evidence, strict=True))
    pooled = fit_mixture_weights(proba, weights, np.full(len(proba), 0.1))
    return [fit_mixture_weights(proba, weights, pooled * POOLED_CELLS / 30) for proba, weights in evidence]


def _assemble(problem: Problem, fits: list[Fit], column: int, weights: np.ndarray) -> Blend:
    weights = np.where(weights >= min(SMALLEST_WEIGHT, weights.max()), weights, 0)
    members = [number for number, fit in enumerate(fits) if column in fit.holdout]
    shares = np.split(weights / weights.sum(), np.cumsum([len(fits[number].member.views) for number in members])[:-1])
    blend = Blend({number: each.tolist() for number, each in zip(members, shares, strict=True) if each.any()}, None)
    if not problem.layout.classes[column]:
        return blend
    rows, mean = problem.holdout(column), blend({number: fits[number].holdout[column] for number in members})
    truth = problem.inputs.values[rows, column].astype(int)
    return Blend(blend.weights, fit_temperature(np.log(mean + FLOOR), truth, problem.weights[rows]))
