"""One column's own models: a linear one on everything, and trees that correct its out-of-fold scores."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from dagan_core.fitting.deadline import Deadline, OutOfTime
from dagan_core.fitting.nb_svm import fit_class_scores
from dagan_core.fitting.temperature import fit_temperature, logit_losses
from dagan_core.imputation.folds import NO_FOLD
from dagan_core.imputation.layout import Inputs
from dagan_core.imputation.members.boosting import BoostingHyperparameters, Examples, boost, correct
from dagan_core.imputation.members.mentions import shortlist
from dagan_core.imputation.problem import Estimates, Fit, Problem, Wanted
from dagan_core.scoring.manifest import read_manifest, write_manifest
from dagan_core.scoring.network import softmax
from dagan_core.scoring.trees import Trees

FEWEST_ROWS_FOR_TREES = 40
MOST_CLASSES_FOR_TREES, MOST_WEIGHTS = 32, 20_000_000  # limits on time (a tree a class in each round) and on memory
NUMBER_HEIGHT, CLASS_HEIGHT = 0.3, 0.7  # scales beside a text's n-grams of length 1; tuned on the imputation benchmark
MIXES = [[1, 0], [0.75, 0.25], [0.5, 0.5], [0.25, 0.75], [0, 1]]  # of the two machines that read n-grams


@dataclass(frozen=True)
class StackHyperparameters:
    cost: float = 0.5  # of a training error, against large weights
    trees: BoostingHyperparameters | None = field(default_factory=BoostingHyperparameters)

    def vary(self, random: np.random.Generator) -> "StackHyperparameters":
        return StackHyperparameters(round(2 ** random.uniform(-4, 3), 3), self.trees and self.trees.vary(random))


@dataclass(frozen=True)
class Stack:
    kind: ClassVar[str] = "stack"

    column: int
    usual: np.ndarray  # (all classes,) the share of each common class, which stands in for a category's gap
    kept: np.ndarray  # the features that have weights
    weights: np.ndarray  # (kept + 1, classes or 1)
    inverse_temperature: float
    boosters: dict[str, list[Trees]]
    deviations: dict[str, float]  # of each view's errors, for a number
    folds: list[int] = field(default_factory=list)  # if cross-validated, the fold that each booster left out
    fold_weights: np.ndarray = field(default_factory=lambda: np.empty(0))  # (folds, *weights.shape) likewise

    @property
    def views(self) -> list[str]:
        return ["linear", *self.boosters]

    def predict(self, inputs: Inputs, wanted: Wanted) -> Estimates:
        inputs = inputs.take(wanted[self.column])
        scores = _score(_linear_features(inputs, self.usual)[0][:, self.kept].astype(float), self.weights)
        start = self.start(scores)
        views = [self.estimate("linear", start)]
        if "mentions" in self.boosters:
            listed = shortlist(inputs, self.column, scores, views[0])
            views.append(listed.rerank(views[0], correct(self.boosters["mentions"], listed.features, listed.start)))
        if "trees" in self.boosters:
            logits = correct(self.boosters["trees"], _tree_features(inputs, scores)[0], start)
            views.append(self.estimate("trees", logits))
        return {self.column: np.array(views)}

    def start(self, scores: np.ndarray) -> np.ndarray:
        """The linear model's scores in the form that trees correct."""
        return (
            self.inverse_temperature * scores
            if scores.shape[1] > 1
            else np.column_stack([np.zeros(len(scores)), scores])
        )

    def estimate(self, view: str, logits: np.ndarray) -> np.ndarray:
        if self.weights.shape[1] > 1:
            return softmax(logits)
        return np.column_stack([logits[:, 1], np.full(len(logits), self.deviations[view])])

    def without_fold(self, fold: int) -> Self:
        if fold not in self.folds:  # none of its rows had this column
            return self
        place = self.folds.index(fold)
        boosters = {view: [each[place]] for view, each in self.boosters.items()}
        return replace(self, weights=self.fold_weights[place].astype(np.float32), boosters=boosters)

    def save(self, folder: Path) -> None:
        counts = {view: len(boosters) for view, boosters in self.boosters.items()}
        facts = {"column": self.column, "sharpness": self.inverse_temperature, "deviations": self.deviations}
        write_manifest(folder, self.kind, 2, facts | {"boosters": counts, "folds": self.folds})
        arrays = {name: getattr(self, name) for name in ("usual", "kept", "weights", "fold_weights")}
        np.savez_compressed(folder / "linear.npz", **arrays)
        for view, boosters in self.boosters.items():
            for fold, trees in enumerate(boosters):
                trees.save(folder / f"{view}-{fold}")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_manifest(folder, cls.kind, 2)
        counts = stored.pop("boosters").items()
        boosters = {view: [Trees.load(folder / f"{view}-{fold}") for fold in range(count)] for view, count in counts}
        with np.load(folder / "linear.npz") as arrays:
            return cls(inverse_temperature=stored.pop("sharpness"), **stored, **arrays, boosters=boosters)


def fit_stack(problem: Problem, column: int, design: StackHyperparameters) -> Fit:
    """If time runs out among the trees, the models that were finished are kept."""
    rows = np.flatnonzero(problem.inputs.observed[:, column])
    inputs = problem.inputs.take(rows).hide(problem.hidden([column], rows))
    truth, weights, fold = problem.inputs.values[rows, column], problem.weights[rows], problem.fold[rows]
    classes, holdout = int(problem.layout.classes[column]), fold != NO_FOLD
    stack, scores = _fit_linear(problem, column, rows, inputs, design.cost)
    start, people = stack.start(scores), problem.people.take(rows)

    def held_estimate(view: str, logits: np.ndarray) -> np.ndarray:
        if not classes:
            errors = logits[:, 1] - truth[holdout]
            stack.deviations[view] = float(np.sqrt(np.mean(errors**2))) if len(errors) else 1.0
        return stack.estimate(view, logits)

    views = [held_estimate("linear", start[holdout])]
    if design.trees is None or len(rows) < FEWEST_ROWS_FOR_TREES or holdout.sum() < 10 or np.ptp(fold) == 0:
        return Fit(stack, {column: np.array(views)})
    with suppress(OutOfTime):
        if classes > 1 and inputs.texts and problem.layout.columns[column].kind == "category":
            listed = shortlist(inputs, column, scores, softmax(start))
            count, codes = listed.classes.shape[1], np.zeros(listed.features.shape[1], int)
            codes[0] = classes
            right = (listed.classes == truth[:, None]).ravel()
            each = np.arange(len(rows)).repeat(count)
            examples = Examples(
                listed.features, codes, right, listed.start, weights[each], fold[each], people.take(each)
            )
            stack.boosters["mentions"], logits = boost(examples, 2, design.trees, problem.seed, problem.deadline)
            views.append(listed._replace(classes=listed.classes[holdout]).rerank(views[0], logits))
        if not classes or (classes <= MOST_CLASSES_FOR_TREES and not np.isnan(inputs.values).all()):
            examples = Examples(*_tree_features(inputs, scores), truth, start, weights, fold, people)
            stack.boosters["trees"], logits = boost(examples, classes, design.trees, problem.seed, problem.deadline)
            views.append(held_estimate("trees", logits))
    return Fit(stack, {column: np.array(views)})


def _fit_linear(
    problem: Problem, column: int, rows: np.ndarray, inputs: Inputs, cost: float
) -> tuple[Stack, np.ndarray]:
    """The stack without trees, and (rows, classes or 1) scores, each from a model that never saw its row."""
    truth, weights, fold = problem.inputs.values[rows, column], problem.weights[rows], problem.inner_fold[rows]
    classes, usual = int(problem.layout.classes[column]), _usual_classes(inputs)
    features, ngrams = _linear_features(inputs, usual)
    frequency = np.bincount(features.indices, minlength=features.shape[1])
    kept = np.sort(np.argsort(-frequency, kind="stable")[: min(MOST_WEIGHTS // max(classes, 1), (frequency > 0).sum())])
    features, ngrams = features[:, kept], int((kept < ngrams).sum())
    folds, cross_validated = np.unique(fold[fold != NO_FOLD]), bool((problem.fold != NO_FOLD).all())
    machines = 2 if classes > 1 and ngrams else 1
    mean = np.zeros((machines, len(kept) + 1, classes or 1), np.float32)
    by_fold = np.zeros((len(folds) * cross_validated, *mean.shape), np.float16)  # only comparisons read them
    scores, labels = np.zeros((machines, len(rows), classes or 1)), truth.astype(int)
    for place, each in enumerate(folds):
        problem.deadline.check()
        train, fitted = (fold != each) & (fold != NO_FOLD), np.zeros_like(mean)
        examples = features[train], labels[train], classes, weights[train]
        if classes:
            fitted[0] = fit_class_scores(*examples, ngrams, cost, problem.deadline.check)
        elif train.any() and len(kept):
            ridge = Ridge(0.25 / cost, solver="sparse_cg").fit(features[train], truth[train], weights[train])
            fitted[0, :, 0] = np.append(ridge.coef_, ridge.intercept_)
        if machines > 1:
            fitted[1] = _fit_on_tf_idf(*examples, ngrams, cost, problem.deadline)
        scores[:, fold == each] = [_score(features[fold == each], machine) for machine in fitted]
        mean += fitted / len(folds)
        by_fold[place : place + 1] = fitted
    scores[:, fold == NO_FOLD] = [_score(features[fold == NO_FOLD], machine) for machine in mean]
    mix, inverse_temperature = _mix_machines(scores, labels, weights) if classes else (np.ones(1, np.float32), 1.0)
    stack = Stack(column, usual, kept, np.tensordot(mix, mean, 1), inverse_temperature, {}, {})
    fold_weights = np.tensordot(mix, by_fold, (0, 1)).astype(np.float16)
    return replace(stack, folds=folds.tolist()[: len(by_fold)], fold_weights=fold_weights), np.tensordot(mix, scores, 1)


def _fit_on_tf_idf(
    features: sparse.csr_array,
    labels: np.ndarray,
    classes: int,
    weights: np.ndarray,
    ngrams: int,
    cost: float,
    deadline: Deadline,
) -> np.ndarray:
    """`fit_class_scores`, with an n-gram scaled by its rarity rather than by its classes. That suits short titles."""
    texts = np.bincount(features.indices, minlength=features.shape[1] + 1)
    rarity = 1 + np.log((1 + len(labels)) / (1 + texts))
    rarity /= np.sqrt(np.average(rarity[:ngrams] ** 2, weights=texts[:ngrams] + 1e-9))
    rarity[ngrams:] = 1
    scaled = features @ sparse.diags_array(rarity[:-1])
    return rarity[:, None] * fit_class_scores(scaled, labels, classes, weights, 0, cost, deadline.check)


def _mix_machines(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """(machines,) the shares with the least loss on (machines, rows, classes) `scores`, and their temperature."""
    tried = []
    for mix in np.array(MIXES if len(scores) > 1 else [[1]], np.float32):
        mixed = np.tensordot(mix, scores, 1)
        inverse_temperature = fit_temperature(mixed, labels, weights)
        tried.append((weights @ logit_losses(inverse_temperature * mixed, labels), mix, inverse_temperature))
    return min(tried, key=lambda each: each[0])[1:]


def _score(features: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    return features @ weights[:-1] + weights[-1]


def _usual_classes(inputs: Inputs) -> np.ndarray:
    shares = [np.zeros(0)]
    for cells, classes in zip(inputs.values.T, inputs.layout.classes, strict=True):
        if classes:
            counts = np.bincount(cells[~np.isnan(cells)].astype(int), minlength=classes)
            shares.append(np.where(counts >= 0.02 * counts.sum(), counts / max(counts.sum(), 1), 0))
    return np.concatenate(shares)


def _linear_features(inputs: Inputs, usual: np.ndarray) -> tuple[sparse.csr_array, int]:
    """(rows, features), and how many of the first are n-grams."""
    blocks = [
        sparse.diags_array(observed.astype(np.float32)) @ block for _, block, observed in inputs.features("sparse")
    ]
    ngrams, start = sum(block.shape[1] for block in blocks), 0
    for cells, classes in zip(inputs.values.T, inputs.layout.classes, strict=True):
        if classes:
            known = np.flatnonzero(~np.isnan(cells))
            hot = sparse.csr_array((np.ones(len(known)), (known, cells[known].astype(int))), (len(cells), classes))
            shares = sparse.csr_array(usual[None, start : start + classes])
            gaps = sparse.csr_array(np.isnan(cells)[:, None] * 1.0) @ shares
            blocks.append(CLASS_HEIGHT * (hot + gaps))
            start += classes
    numbers = np.nan_to_num(inputs.values[:, list(inputs.layout.scales)])
    dense = [block * observed[:, None] for _, block, observed in inputs.features("dense")]
    blocks.append(sparse.csr_array(NUMBER_HEIGHT * np.hstack([numbers, *dense, ~inputs.observed])))
    features = sparse.hstack(blocks, "csr", np.float32)
    features.eliminate_zeros()
    return features, ngrams


def _tree_features(inputs: Inputs, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(rows, features), and how many classes each feature has."""
    dense = [np.where(observed[:, None], block, np.nan) for _, block, observed in inputs.features("dense")]
    features = np.hstack([inputs.values, *dense, scores])
    return features, np.pad(inputs.layout.classes, (0, features.shape[1] - inputs.values.shape[1]))
