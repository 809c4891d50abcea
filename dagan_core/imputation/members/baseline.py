"""The mean or the mode: what every other model has to beat."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from dagan_core.imputation.layout import Inputs
from dagan_core.imputation.problem import Estimates, Fit, Problem, Wanted
from dagan_core.scoring.manifest import read_manifest, write_manifest


@dataclass(frozen=True)
class Baseline:
    kind: ClassVar[str] = "baseline"

    estimates: dict[int, list[float]]

    @property
    def views(self) -> list[str]:
        return ["mean or mode"]

    def predict(self, inputs: Inputs, wanted: Wanted) -> Estimates:
        return {column: np.tile(self.estimates[column], (1, len(rows), 1)) for column, rows in wanted.items()}

    def without_fold(self, fold: int) -> Self:
        return self

    def save(self, folder: Path) -> None:
        write_manifest(folder, self.kind, 1, {"estimates": self.estimates})

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls({int(column): each for column, each in read_manifest(folder, cls.kind, 1)["estimates"].items()})


def fit_baseline(problem: Problem) -> Fit:
    estimates, holdout = {}, {}
    for column in problem.layout.outputs:
        observed = problem.inputs.observed[:, column]
        estimates[column] = _summarise(problem, column, observed).tolist()
        by_fold = [_summarise(problem, column, observed & (problem.fold != fold)) for fold in range(problem.folds)]
        holdout[column] = np.array(by_fold)[None, problem.fold[problem.holdout(column)]]
    return Fit(Baseline(estimates), holdout)


def _summarise(problem: Problem, column: int, rows: np.ndarray) -> np.ndarray:
    cells, weights = problem.inputs.values[rows, column], problem.weights[rows]
    if classes := problem.layout.classes[column]:
        counts = np.bincount(cells.astype(int), weights, classes) + 1 / classes
        return (counts / counts.sum()).astype(np.float32)
    return np.array([np.average(cells, weights=weights).round(3) if len(cells) else 0.0, 1.0])
