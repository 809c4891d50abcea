"""Gradient-boosted trees, stopped early on validation rows."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import lightgbm as lgb
import numpy as np

from dagan_core.data.datasets import Source
from dagan_core.fitting.lightgbm_params import base_parameters
from dagan_core.learners.groups import Group, GroupWeights, join
from dagan_core.learners.validation import ValidationRows
from dagan_core.scoring.rounding import roundest
from dagan_core.scoring.trees import Trees, as_logits, code_gaps, find_gap_codes

# These numbers and the booster's parameters were tuned on the shift benchmark.
FEWEST_ROUNDS, PATIENCE = 30, 2  # patience is in rounds times the learning rate


@dataclass(frozen=True)
class Boosting:
    trees: int  # at most; with more than two classes, a round adds one for each
    learning_rate: float
    random_splits: bool = False
    leaves: int = 31
    rows_per_leaf: int = 10  # source rows, whatever the number of copies
    feature_share: float = 0.5

    def fit(
        self, source: Source, groups: list[Group], weighting: GroupWeights, seed: int, report: Callable[[float], None]
    ) -> tuple[Trees, float]:
        """The trees and their validation loss. Gradients are computed here, so that the groups' weights can change."""
        training, validation, codes = (
            join([group.training for group in groups]),
            ValidationRows(groups, source.task),
            source.encoding.codes,
        )
        task, gap_codes = source.task, find_gap_codes(training.values, codes)
        bias = task.baseline(training.labels)
        parameters = self._parameters(task.trees_per_round, len(training), sum(group.copies for group in groups), seed)
        categories = np.flatnonzero(codes).tolist()
        rows = lgb.Dataset(code_gaps(training.values, gap_codes), categorical_feature=categories, params=parameters)
        booster, sizes = lgb.Booster(parameters, rows), np.array([len(group.training) for group in groups])

        def gradients(scores: np.ndarray, _: lgb.Dataset) -> tuple[np.ndarray, np.ndarray]:
            grad, hess = task.gradients(training.labels, scores, bias)
            weights = np.repeat(weighting.weights / sizes * sizes.sum(), sizes)[:, None]
            return (grad * weights).reshape(scores.shape), (hess * weights).reshape(scores.shape)

        def group_losses(scores: np.ndarray, _: lgb.Dataset) -> tuple[str, Any, bool]:
            return "loss", validation.group_losses(as_logits(scores) + bias), False

        patience, best, best_round = round(PATIENCE / self.learning_rate), np.inf, 0
        rounds = max(FEWEST_ROUNDS, self.trees // task.trees_per_round) if validation.enough else 2 * patience
        if validation.enough:
            booster.add_valid(rows.create_valid(code_gaps(validation.values, gap_codes), params=parameters), "valid")
        # Given only constant columns, LightGBM raises an error where it could just grow no tree.
        for round_ in range(1, rounds + 1) if any(map(rows.feature_num_bin, range(len(codes)))) else ():
            booster.update(fobj=gradients)
            report(round_ / rounds)
            if validation.enough:
                losses = np.asarray(booster.eval_valid(group_losses)[0][2])
                weighting.update(losses)
                if weighting.loss(losses) < best:
                    best, best_round = weighting.loss(losses), round_
                elif round_ - best_round >= patience:
                    break
        stored = without_real_values(booster.model_to_string(num_iteration=best_round), training.values)
        return Trees(lgb.Booster(model_str=stored), gap_codes, bias.tolist()), best if best_round else 0.0

    def _parameters(self, outputs: int, rows: int, copies: float, seed: int) -> dict[str, Any]:
        copies = max(1.0, copies)
        return {
            "objective": "none",
            "metric": "None",
            "num_class": outputs,
            "learning_rate": self.learning_rate,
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
            **base_parameters(seed),
        }


def without_real_values(model: str, values: np.ndarray) -> str:
    """A booster's text, which divides the (rows, width) `values` that it learnt from just as before.

    LightGBM records each column's least and greatest value, and splits halfway between two real ones. The first are
    dropped, and each split moves to a round number between the same two.
    """
    features, thresholds, kinds = (
        np.array(" ".join(re.findall(f"^{name}=(.*)", model, re.MULTILINE)).split(), float)
        for name in ("split_feature", "threshold", "decision_type")
    )
    on_numbers = kinds % 2 == 0
    for column in np.unique(features[on_numbers]).astype(int):
        seen, splits = np.unique(values[~np.isnan(values[:, column]), column]), np.flatnonzero(features == column)
        above = np.searchsorted(seen, thresholds[splits], side="right")
        between = (above > 0) & (above < len(seen))
        distinct, which = np.unique(above[between], return_inverse=True)
        thresholds[splits[between]] = roundest(seen[distinct - 1], seen[distinct])[which]
    written = (f"{number!r}".removesuffix(".0") for number in thresholds.tolist())
    model = re.sub(
        "(?m)^threshold=(.*)", lambda line: "threshold=" + " ".join(next(written) for _ in line[1].split()), model
    )
    model = re.sub("(?m)^feature_infos=.*", "feature_infos=" + " ".join(["none"] * values.shape[1]), model)
    return re.sub("(?m)^tree_sizes=.*\n", "", model)
