"""The classifier two-sample test: can generated rows be told from real ones?"""

import lightgbm as lgb
import numpy as np
from sklearn.metrics import roc_auc_score

from dagan_core.fitting.lightgbm_params import base_parameters
from dagan_core.splits import two_sample_holdout

MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 4_000, 300_000, 6  # time limits, and what leaves both tables in the holdout


def two_sample_auc(real: np.ndarray, generated: np.ndarray, categorical: np.ndarray, seed: int) -> float:
    """The AUC on a held-out third of trees that tell the two (rows, width) tables apart. 0.5 is not at all."""
    random = np.random.default_rng(seed)
    most = min(MOST_ROWS, max(500, MOST_CELLS // real.shape[1]))
    tables = [table[random.permutation(len(table))[:most]] for table in (real, generated)]
    if min(map(len, tables)) < FEWEST_ROWS:
        return 0.5
    values, is_generated = np.concatenate(tables), np.repeat([0, 1], [len(table) for table in tables])
    holdout = two_sample_holdout(len(values))
    settings = {"objective": "binary", "learning_rate": 0.2, "num_leaves": 16, "max_bin": 63, "min_data_in_leaf": 10}
    running = base_parameters(seed) | {"feature_pre_filter": False}
    categories = np.flatnonzero(categorical).tolist()
    rows = lgb.Dataset(values[~holdout], is_generated[~holdout], categorical_feature=categories)
    scores = lgb.train(settings | running, rows, 40).predict(values[holdout], num_threads=1)
    return float(roc_auc_score(is_generated[holdout], scores))
