"""Gradient-boosted trees, stopped early on tuning rows."""

from dataclasses import dataclass
from typing import Any

import lightgbm as lgb
import numpy as np

from dagan_core.classifiers.groups import Attention, Group
from dagan_core.scoring.network import softmax
from dagan_core.scoring.trees import Trees, as_logits, code_gaps, find_gap_codes

MOST_TREES, FEWEST_ROUNDS = 2_000, 60
FEWEST_TUNING_ROWS = 10


@dataclass(frozen=True)
class TreeSettings:
    rate: float
    random_splits: bool = False
    leaves: int = 31
    rows_per_leaf: int = 10  # real rows, whatever the number of copies
    feature_share: float = 0.5


def fit_trees(
    groups: list[Group], attention: Attention, codes: np.ndarray, classes: int, settings: TreeSettings, seed: int
) -> tuple[Trees, float]:
    """The trees, and their loss on the tuning rows. `codes` is the number of codes of each category, else 0.

    The loss is computed here rather than in LightGBM, so that the groups' weights can change between rounds.
    """
    values = np.concatenate([group.training.values for group in groups])
    labels = np.concatenate([group.training.labels for group in groups])
    sizes = np.array([len(group.training.labels) for group in groups])
    gap_codes, bias = find_gap_codes(values, codes), np.log(np.bincount(labels, minlength=classes) + 0.5)
    outputs = slice(1 if classes == 2 else 0, None)
    parameters = _parameters(settings, classes, len(labels), sum(group.copies for group in groups), seed)
    rows = lgb.Dataset(
        code_gaps(values, gap_codes), labels, categorical_feature=np.flatnonzero(codes).tolist(), params=parameters
    )
    booster, truth = lgb.Booster(parameters, rows), labels[:, None] == np.arange(classes)[outputs]

    def gradients(scores: np.ndarray, _: lgb.Dataset) -> tuple[np.ndarray, np.ndarray]:
        chances = softmax(as_logits(scores) + bias)[:, outputs]
        weights = np.repeat(attention.weights / sizes * sizes.sum(), sizes)[:, None]
        return ((chances - truth) * weights).reshape(scores.shape), (chances * (1 - chances) * weights).reshape(scores.shape)

    # A group with few tuning rows is too noisy to steer by, so it is judged on everyone's.
    tuning_labels = np.concatenate([group.tuning.labels for group in groups])
    owners = np.repeat(np.arange(len(groups)), [len(group.tuning.labels) for group in groups])
    counts = np.bincount(owners, minlength=len(groups))

    def group_losses(scores: np.ndarray, _: lgb.Dataset) -> tuple[str, Any, bool]:
        losses = -np.log(softmax(as_logits(scores) + bias)[np.arange(len(owners)), tuning_labels].clip(1e-7))
        own = np.bincount(owners, losses, len(groups)) / counts.clip(1)
        return "loss", np.where(counts >= FEWEST_TUNING_ROWS, own, losses.mean()), False

    patience, watched = round(2 / settings.rate), len(owners) >= FEWEST_TUNING_ROWS
    if watched:
        tuning = code_gaps(np.concatenate([group.tuning.values for group in groups]), gap_codes)
        booster.add_valid(rows.create_valid(tuning, tuning_labels, params=parameters), "tuning")
    best, best_round = np.inf, 0
    for round_ in range(1, max(FEWEST_ROUNDS, MOST_TREES // truth.shape[1]) + 1 if watched else 2 * patience):
        if not any(rows.feature_num_bin(j) for j in range(len(codes))):  # LightGBM aborts on constant columns alone
            break
        booster.update(fobj=gradients)
        if watched:
            losses = np.asarray(booster.eval_valid(group_losses)[0][2])
            attention.update(losses)
            if attention.judge(losses) < best:
                best, best_round = attention.judge(losses), round_
            elif round_ - best_round >= patience:
                break
    trimmed = lgb.Booster(model_str=booster.model_to_string(num_iteration=best_round))
    return Trees(trimmed, gap_codes, bias.tolist()), best if best_round else 0.0


def _parameters(settings: TreeSettings, classes: int, rows: int, copies: float, seed: int) -> dict[str, Any]:
    return {
        "objective": "none",
        "metric": "None",
        "num_class": 1 if classes == 2 else classes,
        "learning_rate": settings.rate,
        "extra_trees": settings.random_splits,
        "num_leaves": settings.leaves,
        "feature_fraction": settings.feature_share,
        "min_data_in_leaf": int(min(settings.rows_per_leaf * (copies + 1), 1 + rows // 10)),
        "min_data_per_group": int(20 * copies),
        "min_data_in_bin": 1,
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
