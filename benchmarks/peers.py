"""What a user would do instead. Every peer ends in the same LightGBM classifier."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from benchmarks.cases import Problem
from benchmarks.scores import Answer
from dagan_core.fitting.cores import available_cores

MASK_COPIES, BAGS = 8, 5


@dataclass(frozen=True)
class Stack:
    """Source, target and query rows as one matrix (rows, columns), with categories as codes and gaps as NaN."""

    values: np.ndarray
    categorical: np.ndarray
    source: slice
    target: slice
    queries: slice

    @classmethod
    def of(cls, problem: Problem) -> "Stack":
        frame = pd.concat([problem.features, *problem.targets.values(), problem.queries], ignore_index=True)
        first_target, first_query = len(problem.features), len(frame) - len(problem.queries)
        frame = frame.loc[:, frame.iloc[:first_query].notna().any()]
        categorical = ~frame.columns.isin(frame.select_dtypes(["number", "bool"]).columns)
        for name in frame.columns[categorical]:
            frame[name] = frame[name].astype("category").cat.codes.where(frame[name].notna())
        parts = slice(first_target), slice(first_target, first_query), slice(first_query, None)
        return cls(frame.to_numpy(dtype=float), categorical, *parts)


def unadapted(problem: Problem, seed: int) -> Answer:
    stack = Stack.of(problem)
    return classify(stack, stack.values, problem.labels, seed)


def copied_masks(problem: Problem, seed: int) -> Answer:
    """Copies of the source, each row also losing the cells that a random target row lacks."""
    stack = Stack.of(problem)
    source, missing = stack.values[stack.source], np.isnan(stack.values[stack.target])
    drawn = np.random.default_rng(seed).integers(len(missing), size=(MASK_COPIES, len(source)))
    copies = np.where(missing[drawn], np.nan, source)
    return _boost(copies, problem.labels, stack.values[stack.queries], stack.categorical, seed)


def forest_impute(problem: Problem, seed: int) -> Answer:
    """scikit-learn's MissForest, fitted on source and target rows."""
    stack = Stack.of(problem)
    forest = ExtraTreesRegressor(30, min_samples_leaf=3, max_features=0.5, random_state=seed, n_jobs=available_cores())
    imputer = IterativeImputer(forest, max_iter=4, skip_complete=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = imputer.fit_transform(stack.values[: stack.queries.start])
    return classify(stack, np.vstack([fitted, imputer.transform(stack.values[stack.queries])]), problem.labels, seed)


def miceforest(problem: Problem, seed: int) -> Answer:
    """Five rounds over source, target and query rows together, without mean matching."""
    from miceforest import ImputationKernel

    stack = Stack.of(problem)
    frame = pd.DataFrame(stack.values).add_prefix("column_")
    frame = frame.astype(dict.fromkeys(frame.columns[stack.categorical & (frame.nunique() > 1)], "category"))
    with warnings.catch_warnings(action="ignore"):
        kernel = ImputationKernel(
            frame,
            variable_schema=list(frame.columns[frame.isna().any()]),
            mean_match_candidates=0,
            save_all_iterations_data=False,
            random_state=seed,
        )
        kernel.mice(5, num_threads=available_cores())
    return classify(stack, kernel.complete_data().to_numpy(dtype=float), problem.labels, seed)


def bagged(problem: Problem, seed: int) -> Answer:
    """The mean of five, each stopped early on its own fold, with fewer features; every second has random splits."""
    stack = Stack.of(problem)
    folds = np.random.default_rng(seed).permutation(len(problem.labels)) % BAGS
    data = stack.values[None, stack.source], problem.labels, stack.values[stack.queries], stack.categorical
    bags = [
        _boost(*data, seed * BAGS + fold, folds == fold, feature_fraction=0.6, extra_trees=fold % 2 == 1).proba
        for fold in range(BAGS)
    ]
    return Answer(pd.concat(bags).groupby(level=0).mean())


METHODS: dict[str, Callable[[Problem, int], Answer]] = {
    peer.__name__: peer for peer in (unadapted, copied_masks, bagged, forest_impute, miceforest)
}


def classify(stack: Stack, values: np.ndarray, labels: pd.Series, seed: int) -> Answer:
    values = np.where(stack.categorical, values.round(), values)
    return _boost(values[None, stack.source], labels, values[stack.queries], stack.categorical, seed)


def _boost(
    copies: np.ndarray,
    labels: pd.Series,
    queries: np.ndarray,
    categorical: np.ndarray,
    seed: int,
    holdout: np.ndarray | None = None,
    **changes: Any,
) -> Answer:
    """Train on `copies` (copies, rows, columns), stopping early on every copy of the `holdout`: by default 15%."""
    codes, classes = pd.factorize(labels, sort=True)
    holdout = np.random.default_rng(seed).random(len(codes)) < 0.15 if holdout is None else holdout
    binary = len(classes) == 2

    def part(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.concatenate(copies[:, rows]), np.tile(codes[rows], len(copies))

    settings = {
        **({"objective": "binary"} if binary else {"objective": "multiclass", "num_class": len(classes)}),
        "learning_rate": 0.05,
        "feature_fraction": 0.8,
        "lambda_l2": 1,
        "seed": seed,
        "num_threads": available_cores(),
        "force_col_wise": True,
        "verbose": -1,
    }
    training = lgb.Dataset(*part(~holdout), categorical_feature=np.flatnonzero(categorical).tolist())
    stopping = lgb.early_stopping(30, verbose=False)
    booster = lgb.train(
        settings | changes, training, 2000, [training.create_valid(*part(holdout))], callbacks=[stopping]
    )
    proba = np.asarray(booster.predict(queries, num_threads=available_cores()))
    return Answer(pd.DataFrame(np.column_stack([1 - proba, proba]) if binary else proba, columns=classes))
