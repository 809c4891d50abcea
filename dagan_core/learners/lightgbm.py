"""Gradient-boosted trees, stopped early on tuning rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import lightgbm as lgb
import numpy as np
from scipy.special import expit

from dagan_core.data.datasets import Source
from dagan_core.learners.groups import Group, GroupWeights, join
from dagan_core.learners.validation import Tuning
from dagan_core.scoring.network import softmax
from dagan_core.scoring.trees import Trees, as_logits, code_gaps, find_gap_codes

FEWEST_ROUNDS = 30


@dataclass(frozen=True)
class Boosting:
    trees: int  # at most; with more than two classes, a round adds one for each
    rate: float
    random_splits: bool = False
    leaves: int = 31
    rows_per_leaf: int = 10  # source rows, whatever the number of copies
    feature_share: float = 0.5

    def fit(
        self, source: Source, groups: list[Group], attention: GroupWeights, seed: int, report: Callable[[float], None]
    ) -> tuple[Trees, float]:
        """The trees and their tuning loss. Gradients are computed here, so that the groups' weights can change."""
        training, tuning, codes = join([group.training for group in groups]), Tuning(groups), source.encoding.codes
        gap_codes = find_gap_codes(training.values, codes)
        bias = np.log(np.bincount(training.labels, minlength=source.classes) + 0.5)
        parameters = self._parameters(source.classes, len(training), sum(group.copies for group in groups), seed)
        categories = np.flatnonzero(codes).tolist()
        rows = lgb.Dataset(code_gaps(training.values, gap_codes), categorical_feature=categories, params=parameters)
        booster, outputs = lgb.Booster(parameters, rows), slice(source.classes - parameters["num_class"], None)
        truth = training.labels[:, None] == np.arange(source.classes)[outputs]
        sizes = np.array([len(group.training) for group in groups])

        def gradients(scores: np.ndarray, _: lgb.Dataset) -> tuple[np.ndarray, np.ndarray]:
            chances = softmax(scores + bias) if scores.ndim == 2 else expit(scores + bias[1] - bias[0])[:, None]
            weights = np.repeat(attention.weights / sizes * sizes.sum(), sizes)[:, None]
            slopes, curvatures = (chances - truth) * weights, chances * (1 - chances) * weights
            return slopes.reshape(scores.shape), curvatures.reshape(scores.shape)

        def group_losses(scores: np.ndarray, _: lgb.Dataset) -> tuple[str, Any, bool]:
            return "loss", tuning.group_losses(as_logits(scores) + bias), False

        patience, best, best_round = round(2 / self.rate), np.inf, 0
        rounds = max(FEWEST_ROUNDS, self.trees // truth.shape[1]) if tuning.enough else 2 * patience
        if tuning.enough:
            booster.add_valid(rows.create_valid(code_gaps(tuning.values, gap_codes), params=parameters), "tuning")
        # Given only constant columns, LightGBM raises an error where it could just grow no tree.
        for round_ in range(1, rounds + 1) if any(map(rows.feature_num_bin, range(len(codes)))) else ():
            booster.update(fobj=gradients)
            report(round_ / rounds)
            if tuning.enough:
                losses = np.asarray(booster.eval_valid(group_losses)[0][2])
                attention.update(losses)
                if attention.judge(losses) < best:
                    best, best_round = attention.judge(losses), round_
                elif round_ - best_round >= patience:
                    break
        trimmed = lgb.Booster(model_str=booster.model_to_string(num_iteration=best_round))
        return Trees(trimmed, gap_codes, bias.tolist()), best if best_round else 0.0

    def _parameters(self, classes: int, rows: int, copies: float, seed: int) -> dict[str, Any]:
        copies = max(1.0, copies)
        return {
            "objective": "none",
            "metric": "None",
            "num_class": 1 if classes == 2 else classes,
            "learning_rate": self.rate,
            "extra_trees": self.random_splits,
            "num_leaves": self.leaves,
            "feature_fraction": self.feature_share,
            "min_data_in_leaf": int(min(self.rows_per_leaf * (copies + 1), 1 + rows // 10)),
            "min_data_per_group": int(20 * copies),
            "min_data_in_bin": 1,
            # The best grouping of categories overfits, so best splits take one category at a time.
            "max_cat_to_onehot": 4 if self.random_splits else 256,
            "cat_smooth": 10 * copies,
            "lambda_l2": copies,
            "max_delta_step": 3,  # a rare class has so little curvature that Newton's step overshoots
            "feature_pre_filter": False,
            "force_col_wise": True,
            "deterministic": True,
            "num_threads": 1,
            "seed": seed % 2**31,
            "verbose": -1,
        }
