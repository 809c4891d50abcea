"""Boosted trees on what a model leaves unexplained in a site's labels."""

import lightgbm as lgb
import numpy as np

from dagan_core.fitting.lightgbm_params import base_parameters
from dagan_core.learners.lightgbm import without_real_values
from dagan_core.scoring.trees import Trees, code_gaps, find_gap_codes

# Tuned on the development sites.
MANY_LABELS = 300  # at one site; from fewer, trees learn nothing
MOST_TREES, FEWEST_ROUNDS, PATIENCE, LEAVES_DIVISOR, LEAVES = 400, 40, 15, 6, (4, 63)  # leaves grow as sqrt(labels)
SETTINGS = {"learning_rate": 0.07, "feature_fraction": 0.5, "lambda_l2": 10, "max_cat_to_onehot": 256}


def fit_residual_trees(
    values: np.ndarray, labels: np.ndarray, logits: np.ndarray, folds: np.ndarray, codes: np.ndarray, seed: int
) -> tuple[list[Trees], Trees]:
    """Trees without each fold, and then with all, that add to (rows, classes) `logits`. The folds choose how many."""
    classes, gap_codes = logits.shape[1], find_gap_codes(values, codes)
    outputs, start = (1, logits[:, 1] - logits[:, 0]) if classes == 2 else (classes, logits)
    shape = {"objective": "binary" if classes == 2 else "multiclass", "num_class": outputs}
    leaves = int(np.clip(len(labels) ** 0.5 / LEAVES_DIVISOR, *LEAVES))
    parameters = SETTINGS | shape | {"num_leaves": leaves} | base_parameters(seed)
    categories = np.flatnonzero(codes).tolist()
    rows = lgb.Dataset(code_gaps(values, gap_codes), labels, init_score=start, categorical_feature=categories)
    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
    stopping = lgb.early_stopping(PATIENCE, verbose=False)
    most = max(FEWEST_ROUNDS, MOST_TREES // outputs)
    found = lgb.cv(parameters, rows, most, splits, callbacks=[stopping], return_cvbooster=True)["cvbooster"]
    assert isinstance(found, lgb.CVBooster)
    rounds = found.best_iteration if found.best_iteration > 0 else most
    texts = (each.model_to_string(rounds) for each in (*found.boosters, lgb.train(parameters, rows, rounds)))
    trees = [
        Trees(lgb.Booster(model_str=without_real_values(text, values)), gap_codes, [0.0] * classes) for text in texts
    ]
    return trees[:-1], trees[-1]
