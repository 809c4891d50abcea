"""Mixtures of Student's t distributions over a table's numbers, fitted by EM with the gaps integrated out.

One component is a robust linear regression of every column on whichever others a row has. More follow curves and
clusters. They need few rows, and extrapolate where trees and networks level off.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from dagan_core.imputation.layout import Inputs
from dagan_core.imputation.people import People
from dagan_core.imputation.problem import Estimates, Fit, Problem, Wanted
from dagan_core.scoring.manifest import read_manifest, write_manifest

MOST_NUMBERS, MOST_ROWS, CELLS_AT_ONCE = 64, 4_000, 2_000_000  # limits on time and memory
# Tuned on the imputation benchmark, like the hyperparameters.
ROUNDS, LEAST_GAIN = 8, 0.995  # of EM; and the share of the best error that doubling the components must get below
PATIENCE = 8  # divided by the columns: the doublings in a row that may fail, as they do until a curve is resolved
MEAN_STEPS = 256  # to a standard deviation; a stored mean is rounded, since few rows may have its column


@dataclass(frozen=True)
class MixtureHyperparameters:
    most_components: int = 64
    freedom: float = 12.0  # the t distribution's degrees of freedom
    pooling: float = 1.0  # imagined rows for each column, which pull a component's shape towards the shared one
    ridge: float = 0.5  # imagined rows without any correlation

    def vary(self, random: np.random.Generator) -> "MixtureHyperparameters":
        freedom, pooling, ridge = np.exp(random.uniform(np.log([3, 0.2, 0.02]), np.log([100, 8, 20]))).round(2).tolist()
        return MixtureHyperparameters(self.most_components, freedom, pooling, ridge)


class Components(NamedTuple):
    shares: np.ndarray  # (components,)
    means: np.ndarray  # (components, numbers)
    scatters: np.ndarray  # (components, numbers, numbers)


class Posterior(NamedTuple):
    """What each component makes of some rows that all have the same number of gaps."""

    rows: np.ndarray
    gaps: np.ndarray  # (rows, gaps) column numbers
    responsibility: np.ndarray  # (components, rows) the chance of each component
    closeness: np.ndarray  # (components, rows) the t distribution's weight, which is small for an outlier
    offsets: np.ndarray  # (components, rows, numbers) the completed row less the component's mean
    covariance: np.ndarray  # (components, rows, gaps, gaps) the covariance of the gaps


@dataclass(frozen=True)
class Mixtures:
    """A view for each number of components: the mean of one mixture for each fold."""

    kind: ClassVar[str] = "mixture"

    columns: list[int]
    freedom: float
    mixtures: list[list[Components]]

    @property
    def views(self) -> list[str]:
        return [f"mixture of {len(folds[0].shares)}" for folds in self.mixtures]

    def predict(self, inputs: Inputs, wanted: Wanted) -> Estimates:
        points = inputs.values[:, self.columns]
        moments = np.array([np.mean([_complete(m, points, self.freedom) for m in folds], 0) for folds in self.mixtures])
        return {column: moments[:, rows, self.columns.index(column)] for column, rows in wanted.items()}

    def without_fold(self, fold: int) -> Self:
        return replace(self, mixtures=[[folds[fold]] for folds in self.mixtures])

    def save(self, folder: Path) -> None:
        write_manifest(folder, self.kind, 1, {"columns": self.columns, "freedom": self.freedom})
        np.savez(folder / "components.npz", *(np.array(part) for m in self.mixtures for part in zip(*m, strict=True)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / "components.npz") as stored:
            parts = list(stored.values())
        mixtures = [list(map(Components, *parts[start : start + 3])) for start in range(0, len(parts), 3)]
        return cls(**read_manifest(folder, cls.kind, 1), mixtures=mixtures)


def fit_mixtures(problem: Problem, outputs: list[int], design: MixtureHyperparameters) -> Fit:
    """Double the components for as long as that improves the held-out estimates."""
    columns, random = list(problem.layout.scales), np.random.default_rng(problem.seed)
    folds = [random.permutation(np.flatnonzero(problem.fold != fold))[:MOST_ROWS] for fold in range(problem.folds)]
    points = [problem.inputs.values[rows][:, columns] for rows in folds]
    completed = [np.nan_to_num(each) for each in points]
    mixtures, holdout, best, components, failures = [], [], np.inf, 1, 0
    while components == 1 or components <= min(design.most_components, len(folds[0]) / (2 * len(columns) + 4)):
        fitted = []
        for fold, rows in enumerate(folds):
            start = _start(completed[fold], components, random)
            mixture, completed[fold] = _fit(start, points[fold], problem.weights[rows], design, problem)
            fitted.append(_without_people(mixture, points[fold], problem.people.take(rows), design.freedom))
        estimates = problem.validate([Mixtures(columns, design.freedom, [[m]]).predict for m in fitted], outputs)
        mixtures.append(fitted)
        holdout.append(estimates)
        misses = [estimates[j][0, :, 0] - problem.inputs.values[problem.holdout(j), j] for j in outputs]
        error = sum(np.sqrt(np.mean(each**2)) for each in misses if len(each))
        failures = 0 if error < LEAST_GAIN * best else failures + 1
        if failures > PATIENCE // len(columns) + (components == 2):
            break
        best, components = min(best, error), 2 * components
    views = {column: np.concatenate([estimates[column] for estimates in holdout]) for column in outputs}
    return Fit(Mixtures(columns, design.freedom, mixtures), views)


def _start(completed: np.ndarray, components: int, random: np.random.Generator) -> Components:
    """A few rounds of k-means on rows whose gaps hold the previous mixture's guesses."""
    means = completed[random.choice(len(completed), components, replace=False)]
    for _ in range(5):
        nearest = (2 * completed @ means.T - (means**2).sum(1)).argmax(1)
        members = nearest == np.arange(components)[:, None]
        means = (members @ completed + means) / (members.sum(1, keepdims=True) + 1)
    offsets = completed - means[nearest]
    scatter = offsets.T @ offsets / len(offsets) + 0.01 * np.eye(completed.shape[1])
    return Components((members.sum(1) + 1) / len(completed), means, np.tile(scatter, (components, 1, 1)))


def _fit(
    mixture: Components, points: np.ndarray, weights: np.ndarray, design: MixtureHyperparameters, problem: Problem
) -> tuple[Components, np.ndarray]:
    """The mixture after EM, and the points with their gaps completed."""
    (components, width), completed = mixture.means.shape, np.empty_like(points)
    for _ in range(ROUNDS * (2 if components == 1 else 1)):
        counts, pulls = np.zeros(components), np.full(components, 1e-9)
        sums, squares = np.zeros((components, width)), np.zeros((components, width, width))
        for part in _condition(mixture, points, design.freedom):
            problem.deadline.check()
            share = part.responsibility * weights[part.rows]
            pulled = part.offsets * (share * part.closeness)[..., None]
            counts += share.sum(1)
            pulls += (share * part.closeness).sum(1)
            sums += pulled.sum(1)
            squares += pulled.transpose(0, 2, 1) @ part.offsets
            rows = np.arange(components)[:, None, None] * width + part.gaps
            cells = rows[..., None] * width + part.gaps[:, None, :]
            covariance = part.covariance * share[..., None, None]
            squares += np.bincount(cells.ravel(), covariance.ravel(), squares.size).reshape(squares.shape)
            completed[part.rows] = np.einsum("kr,krn->rn", part.responsibility, part.offsets + mixture.means[:, None])
        moves = sums / pulls[:, None]
        squares -= sums[:, :, None] * moves[:, None, :]
        shared = squares.sum(0) / (counts.sum() + 1e-9)
        ridge = design.ridge * np.diag(shared.diagonal() + 1e-4) * max(1, width**2 / (counts.sum() + 1))
        scatters = squares + design.pooling * width * shared + ridge
        scatters /= (counts + design.pooling * width + design.ridge)[:, None, None]
        mixture = Components((counts + 1) / (counts + 1).sum(), mixture.means + moves, scatters)
    return mixture, completed


def _without_people(mixture: Components, points: np.ndarray, people: People, freedom: float) -> Components:
    """A component that sits on a few people would be their portrait, so it becomes a copy of the largest."""
    kept = np.arange(len(mixture.shares))
    if len(kept) > 1:
        memberships = np.zeros((len(points), len(kept)))
        person = np.unique(people.numbers, return_inverse=True)[1]
        for part in _condition(mixture, points, freedom):
            np.add.at(memberships, person[part.rows], part.responsibility.T)
        sizes = memberships.clip(max=1).sum(0)
        kept[sizes < people.fewest] = sizes.argmax()
    return Components(mixture.shares, (mixture.means[kept] * MEAN_STEPS).round() / MEAN_STEPS, mixture.scatters[kept])


def _condition(mixture: Components, points: np.ndarray, freedom: float) -> Iterator[Posterior]:
    """Condition on each row's observed cells. In precision form only a block the size of its gaps is inverted."""
    precisions, missing = np.linalg.inv(mixture.scatters), np.isnan(points)
    priors = np.log(mixture.shares) - np.linalg.slogdet(mixture.scatters)[1] / 2
    counts, width = missing.sum(1), points.shape[1]
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, len(alike) * len(priors) * (width + count**2) // CELLS_AT_ONCE + 1):
            gaps, each = np.nonzero(missing[rows])[1].reshape(len(rows), count), np.arange(len(rows))[:, None]
            offsets = np.nan_to_num(points[rows]) - mixture.means[:, None]
            offsets[:, each, gaps] = 0
            forces, blocks = offsets @ precisions, precisions[:, gaps[:, :, None], gaps[:, None, :]]
            covariance = np.linalg.inv(blocks)
            offsets[:, each, gaps] = -np.einsum("krab,krb->kra", covariance, forces[:, each, gaps])
            distances, seen = np.einsum("krn,krn->kr", offsets, forces).clip(0), width - count
            responsibility = np.ones_like(distances)
            if len(priors) > 1:
                volumes = np.log(np.linalg.cholesky(blocks).diagonal(axis1=2, axis2=3)).sum(2)
                log_densities = priors[:, None] - volumes - (freedom + seen) / 2 * np.log1p(distances / freedom)
                responsibility = softmax(log_densities, 0)
            yield Posterior(rows, gaps, responsibility, (freedom + seen) / (freedom + distances), offsets, covariance)


def _complete(mixture: Components, points: np.ndarray, freedom: float) -> np.ndarray:
    """(rows, numbers, 2) each gap's mean and standard deviation."""
    moments = np.zeros((*points.shape, 2))
    for part in _condition(mixture, points, freedom):
        each = np.arange(len(part.rows))[:, None]
        guesses = part.offsets[:, each, part.gaps] + mixture.means[:, part.gaps]
        mean = (part.responsibility[..., None] * guesses).sum(0)
        variances = part.covariance.diagonal(axis1=2, axis2=3) / part.closeness[..., None] + (guesses - mean) ** 2
        deviation = np.sqrt((part.responsibility[..., None] * variances).sum(0))
        moments[part.rows[:, None], part.gaps] = np.stack([mean, deviation], 2)
    return moments
