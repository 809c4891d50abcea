"""LightGBM, cross-validated: one booster for each fold, all stopped at the round that suits them together."""

from dataclasses import dataclass

import lightgbm as lgb
import numpy as np

from dagan_core.fitting.deadline import Deadline
from dagan_core.fitting.lightgbm_params import base_parameters
from dagan_core.imputation.folds import NO_FOLD
from dagan_core.imputation.people import People
from dagan_core.scoring.trees import Trees, code_gaps, find_gap_codes

# The numbers in this module were tuned on the imputation benchmark, but for these two time limits.
MOST_ROUNDS = 600
WORK = 2e8  # rows times trees; a larger job takes fewer and longer steps
BINS = 254  # as many as LightGBM makes of a number


@dataclass(frozen=True)
class BoostingHyperparameters:
    leaves: int = 24
    smallest_leaf: int = 15
    feature_share: float = 0.7
    extra_trees: bool = False

    def vary(self, random: np.random.Generator) -> "BoostingHyperparameters":
        leaves, leaf = (2 ** random.uniform([2, 1.5], [7, 6])).astype(int).tolist()
        return BoostingHyperparameters(leaves, leaf, round(random.uniform(0.3, 1), 2), bool(random.random() < 0.5))


@dataclass(frozen=True)
class Examples:
    features: np.ndarray  # (rows, features)
    codes: np.ndarray  # (features,) how many classes each has; 0 for a number
    truth: np.ndarray  # (rows,)
    start: np.ndarray  # (rows, classes) logits to correct, or (rows, 2) whose second column is a number to correct
    weights: np.ndarray  # (rows,)
    fold: np.ndarray  # (rows,)
    people: People


def correct(boosters: list[Trees], features: np.ndarray, start: np.ndarray) -> np.ndarray:
    """`start` with the boosters' mean correction."""
    return start + np.mean([trees.logits(features) for trees in boosters], 0) if len(start) else start


def boost(
    examples: Examples, classes: int, design: BoostingHyperparameters, seed: int, deadline: Deadline
) -> tuple[list[Trees], np.ndarray]:
    """The boosters, and the corrected `start` of the rows that are held out. No `classes` means a number."""
    features, fold, start = _on_round_numbers(examples), examples.fold, examples.start
    gap_codes = find_gap_codes(features, examples.codes)
    rounds = int(np.clip(WORK / len(features) / (classes if classes > 2 else 1), 50, MOST_ROUNDS))
    settings = {
        "objective": "multiclass" if classes > 2 else "binary" if classes else "l2",
        "num_class": classes if classes > 2 else 1,
        "learning_rate": max(0.08, 15 / rounds),
        "num_leaves": design.leaves,
        "min_data_in_leaf": max(min(design.smallest_leaf, len(features) // 20 + 1), examples.people.fewest),
        "feature_fraction": design.feature_share,
        "extra_trees": design.extra_trees,
        "lambda_l2": 3.0,
        "min_data_per_group": 10,
        **base_parameters(seed),
    }
    data = lgb.Dataset(
        code_gaps(features, gap_codes),
        examples.truth,
        weight=examples.weights,
        init_score=start if classes > 2 else start[:, 1] - start[:, 0],
        categorical_feature=np.flatnonzero(examples.codes).tolist(),
    )
    folds = np.unique(fold[fold != NO_FOLD])
    splits = [(np.flatnonzero(fold != each), np.flatnonzero(fold == each)) for each in folds]
    callbacks: list = [lgb.early_stopping(15, verbose=False), deadline.check]
    fitted = lgb.cv(settings, data, rounds, splits, callbacks=callbacks, return_cvbooster=True)["cvbooster"]
    assert isinstance(fitted, lgb.CVBooster)
    boosters = [Trees(lgb.Booster(model_str=each.model_to_string()), gap_codes, [0.0]) for each in fitted.boosters]
    corrected = start.astype(float)
    for trees, (_, holdout) in zip(boosters, splits, strict=True):
        corrected[holdout] = correct([trees], examples.features[holdout], start[holdout])
    return boosters, corrected[fold != NO_FOLD]


def _on_round_numbers(examples: Examples) -> np.ndarray:
    """The features, each number at the nearest of its rounded quantiles.

    A booster stores each feature's extremes and the points between its values, which would be single rows' numbers.
    """
    features = examples.features.copy()
    for place in np.flatnonzero((examples.codes == 0) & ~np.isnan(features).all(0)):
        cells = features[:, place]
        grid = np.unique(examples.people.quantiles(cells, BINS))
        features[:, place] = np.where(np.isnan(cells), np.nan, grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, cells)])
    return features
