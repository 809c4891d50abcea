"""What a user would run instead. Each takes a table with gaps and returns the columns that it filled."""

import warnings
from collections.abc import Callable
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import IterativeImputer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.imputation.cases import as_numbers, is_category
from dagan_core.fitting.cores import available_cores

ROUNDS = 3
NEIGHBOURS = 5
MICEFOREST_MOST_LEVELS = 100  # it grows 48 trees for each level in each round
FIRST_CODE = 1e6  # far above any standardised number, so that a forest can tell a category by its values


def miceforest(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Without mean matching, which adds noise on purpose. Columns of very many levels are inputs only."""
    import miceforest as library

    data = table.apply(lambda cells: cells.astype("category") if is_category(cells) else as_numbers(cells))
    crowded = [name for name in data if is_category(data[name]) and data[name].nunique() > MICEFOREST_MOST_LEVELS]
    outputs = [name for name in data if name not in crowded and data[name].isna().any()]
    with warnings.catch_warnings(action="ignore"):
        kernel = library.ImputationKernel(
            data,
            variable_schema={name: [other for other in data if other != name] for name in outputs},
            mean_match_candidates=0,
            save_all_iterations_data=False,
            random_state=seed,
        )
        kernel.mice(ROUNDS, num_threads=available_cores())
        return _round_integers(kernel.complete_data()[outputs], table)


def forests(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """IterativeImputer with 30 trees, which classify where the column is a category."""
    numbers, levels = _standardise(table), _levels(table)
    codes = {name: table[name].map({v: FIRST_CODE + i for i, v in enumerate(known)}) for name, known in levels.items()}
    data = numbers.assign(**codes).astype(float)
    imputer = IterativeImputer(_Forest(seed), max_iter=ROUNDS, tol=0, skip_complete=True, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        filled = pd.DataFrame(imputer.fit_transform(data), columns=data.columns)
    categories = {name: known[(filled[name] - FIRST_CODE).astype(int)] for name, known in levels.items()}
    return _restore(filled[numbers.columns], table).assign(**categories)


def neighbours(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """KNNImputer's rule on standardised numbers and one-hot categories.

    KNNImputer itself takes many minutes where a category has hundreds of levels.
    """
    numbers, levels = _standardise(table), _levels(table)
    blocks = {name: numbers[[name]].to_numpy(np.float32) for name in numbers}
    for name, known in levels.items():
        blocks[name] = pd.get_dummies(table[name], dtype=np.float32)[known].mask(table[name].isna(), axis=0).to_numpy()
    distances, filled = _distances(np.hstack(list(blocks.values()))), {}
    for name, block in blocks.items():
        missing, block = np.isnan(block[:, 0]), block.copy()
        donors, apart = block[~missing], distances[missing][:, ~missing]
        nearest = np.argpartition(apart, min(NEIGHBOURS, len(donors)) - 1, 1)[:, :NEIGHBOURS]
        known_apart = ~np.isnan(np.take_along_axis(apart, nearest, 1))[..., None]
        means = (donors[nearest] * known_apart).sum(1) / known_apart.sum(1).clip(1)
        block[missing] = np.where(known_apart.any(1), means, donors.mean(0))
        filled[name] = levels[name][block.argmax(1)] if name in levels else block[:, 0].astype(float)
    frame = pd.DataFrame(filled)
    return _restore(frame[numbers.columns], table).join(frame[list(levels)])


PEERS: dict[str, Callable[[pd.DataFrame, int], pd.DataFrame]] = {
    "miceforest": miceforest,
    "forests": forests,
    "knn": neighbours,
}


def linear_svc(texts: pd.DataFrame, labels: pd.Series, unseen: pd.DataFrame) -> np.ndarray:
    """TF-IDF of words and pairs of words, with LinearSVC."""
    train, test = (frame.fillna("").astype(str).agg(" ".join, axis=1) for frame in (texts, unseen))
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC(random_state=0))
    return np.asarray(model.fit(train, labels).predict(test))


class _Forest(BaseEstimator):
    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, inputs: np.ndarray, cells: np.ndarray) -> Self:
        # Leaves of one row would take gigabytes for a column of hundreds of levels.
        kind, leaf = (RandomForestClassifier, 3) if cells.min() >= FIRST_CODE else (RandomForestRegressor, 1)
        self.forest_ = kind(30, max_features=0.5, min_samples_leaf=leaf, random_state=self.seed).fit(inputs, cells)
        return self

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return np.asarray(self.forest_.predict(inputs))


def _distances(points: np.ndarray) -> np.ndarray:
    """(rows, rows) the mean squared difference over the columns that both rows have; NaN where they share none."""
    observed, points = (~np.isnan(points)).astype(np.float32), np.nan_to_num(points)
    squares = points**2 @ observed.T
    shared = observed @ observed.T
    return (squares + squares.T - 2 * points @ points.T) / np.where(shared > 0, shared, np.nan)


def _levels(table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {name: table[name].value_counts().index.to_numpy() for name in table if is_category(table[name])}


def _numbers(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: as_numbers(table[name]) for name in table if not is_category(table[name])})


def _standardise(table: pd.DataFrame) -> pd.DataFrame:
    numbers = _numbers(table)
    return (numbers - numbers.mean()) / numbers.std().replace(0, 1)


def _restore(standardised: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    numbers = _numbers(table)
    return _round_integers(standardised * numbers.std() + numbers.mean(), table)


def _round_integers(filled: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    numbers = _numbers(table)
    return filled.round({name: 0 for name in numbers if (numbers[name].dropna() % 1 == 0).all()})
