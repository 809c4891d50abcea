"""Finding labels that contradict the source beyond what a real site's do: flipped, shuffled, or all of one class."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import bdtr, expit, logit, ndtr

from dagan_core.data.neighbours import has_near_copies
from dagan_core.fitting.class_shares import with_shares
from dagan_core.fitting.lightgbm_params import base_parameters
from dagan_core.fitting.temperature import fit_temperature, logit_losses
from dagan_core.scoring.network import softmax
from dagan_core.splits import uniforms

if TYPE_CHECKING:
    from dagan_core.data.datasets import Source, Target

MOST_ROWS, TREES, MOST_HALVINGS = 6_000, 50, 6  # time limits
FEWEST_LABELS, FEWEST_IN_WINDOW, FEWEST_SOURCE_ROWS = 10, 40, 80
FALSE_ALARMS = 0.005  # of each test, over all of a site's stretches of rows
# Tuned on the development sites. A slope of 1 means that labels follow the source's probabilities, 0 that they do not.
LOWEST_REAL_SLOPE, BROKEN_SLOPE = 0.6, 0.25
HIGHEST_REAL_SHARE, LARGEST_REAL_SHIFT, BROKEN_SHARE = 0.94, 2.0, 0.98  # of one class; the shift is in log-odds
LEAST_SKILL = 0.03  # of the log-loss; a source that predicts less cannot contradict anything


def screen_labels(source: "Source", target: "Target") -> tuple[np.ndarray, list[str]]:
    """(rows,) the target's labels that look broken, and why. A broken batch goes alone; otherwise they all do."""
    broken = np.zeros(len(target.labels), bool)
    reasons: list[str] = []
    if target.labelled.sum() < FEWEST_LABELS or source.parts.learnt.sum() < FEWEST_SOURCE_ROWS:
        return broken, reasons
    proba, totals = _source_probabilities(source, target), np.bincount(target.labels[target.labelled])

    def fault(rows: np.ndarray, tests: int, of_shares: bool = True) -> str | None:
        labels, level = target.labels[rows], FALSE_ALARMS / tests
        if len(rows) < FEWEST_LABELS:
            return None
        if of_shares and _one_class(labels, proba[rows], totals, level):
            return "are nearly all of one class, far beyond the source's share of it"
        found = contradiction(labels, proba[rows], level)
        # A model that knows the source's people by heart predicts nothing elsewhere, whatever the labels.
        return found if found and not has_near_copies(source, target) else None

    labelled = np.flatnonzero(target.labelled)
    if target.batches is not None and len(pd.unique(target.batches[labelled])) > 1:
        batches = pd.Series(labelled).groupby(pd.factorize(target.batches)[0][labelled] + 1)
        for number, rows in batches:
            if found := fault(rows.to_numpy(), len(batches)):
                broken[rows] = True
                reasons.append(f"the labels in its batch number {number} {found}")
    rest = labelled[~broken[labelled]]
    if found := fault(rest, 1):
        return target.labelled, [*reasons, f"its labels {found}"]
    # A file may be sorted by its label, so the classes' shares in a stretch of it say nothing.
    windows = list(_windows(rest))
    if found := next(filter(None, (fault(rows, len(windows), of_shares=False) for rows in windows)), None):
        return target.labelled, [*reasons, f"the labels in a stretch of its rows {found}"]
    return broken, reasons


def contradiction(labels: np.ndarray, proba: np.ndarray, level: float) -> str | None:
    """How the labels fail to follow (rows, classes) probabilities, if they do. Another base rate is allowed for."""
    shares = np.bincount(labels, minlength=proba.shape[1]) / len(labels)
    if shares.max() == 1:
        return None
    centred = with_shares(proba, shares) - shares
    spread = max(float(np.square(centred).sum()), 1e-12)
    slope = centred[np.arange(len(labels)), labels].sum() / spread
    weakest = shares + LOWEST_REAL_SLOPE * centred
    variance = (weakest * centred**2).sum() - np.square((weakest * centred).sum(1)).sum()
    if slope > BROKEN_SLOPE or ndtr((slope - LOWEST_REAL_SLOPE) * spread / np.sqrt(max(variance, 1e-12))) > level:
        return None
    if slope < -BROKEN_SLOPE:
        return "run against what the other columns predict, as if they were flipped"
    return "are unrelated to what the other columns predict, as if they were shuffled"


def _one_class(labels: np.ndarray, proba: np.ndarray, totals: np.ndarray, level: float) -> bool:
    """`totals` count all of the site's labels by class. Its other batches, if any, show what is real there."""
    counts = np.bincount(labels, minlength=len(totals))
    common, elsewhere = counts.argmax(), totals - counts
    highest = max(HIGHEST_REAL_SHARE, expit(logit(proba[:, common].mean()) + LARGEST_REAL_SHIFT))
    if elsewhere.sum() >= FEWEST_IN_WINDOW:
        highest = min(highest, expit(logit((elsewhere[common] + 1) / (elsewhere.sum() + 2)) + LARGEST_REAL_SHIFT))
    others = len(labels) - counts[common]
    return bool(counts[common] >= BROKEN_SHARE * len(labels) and bdtr(others, len(labels), 1 - highest) < level)


def _windows(rows: np.ndarray) -> Iterator[np.ndarray]:
    """Halves of the rows, quarters and so on, each overlapping the next by a half."""
    for halvings in range(1, MOST_HALVINGS + 1):
        if (size := len(rows) >> halvings) >= FEWEST_IN_WINDOW:
            starts = np.linspace(0, len(rows) - size, 2 ** (halvings + 1) - 1).astype(int)
            yield from (rows[start : start + size] for start in starts)


def _source_probabilities(source: "Source", target: "Target") -> np.ndarray:
    """(rows, classes) for the target, from a few trees on source rows that are given its gaps."""
    random, task = np.random.default_rng(0), source.task
    rows = np.resize(random.permutation(np.flatnonzero(source.parts.learnt)), MOST_ROWS)[: 2 * len(source.labels)]
    missing = np.isnan(target.values[random.integers(len(target.rows), size=len(rows))])
    values, labels = np.where(missing, np.nan, source.values[rows]), source.labels[rows]
    checks, baseline = uniforms(source.people[rows]) * 1024 % 1 < 0.3, task.baseline(labels)
    guess = np.tile(softmax(baseline[None]), (len(target.rows), 1))
    if checks.all() or not checks.any():
        return guess
    objective = {"objective": "binary"} if task.outputs == 2 else {"objective": "multiclass", "num_class": task.outputs}
    settings = objective | {"num_leaves": 8, "max_bin": 63, "lambda_l2": 1.0} | base_parameters(0)
    categories = np.flatnonzero(source.encoding.categorical).tolist()
    import lightgbm as lgb  # it takes a second, which a run without labels need not pay

    trees = lgb.train(settings, lgb.Dataset(values[~checks], labels[~checks], categorical_feature=categories), TREES)

    def logits(of: np.ndarray) -> np.ndarray:
        scores = np.asarray(trees.predict(of, raw_score=True, num_threads=1))
        return scores if scores.ndim == 2 else np.c_[np.zeros(len(of)), scores]

    checked, truth = logits(values[checks]), labels[checks]
    inverse_temperature = fit_temperature(checked, truth, np.ones(len(truth)))
    own, blind = (logit_losses(each, truth).mean() for each in (inverse_temperature * checked, 0 * checked + baseline))
    return softmax(inverse_temperature * logits(target.values)) if own < (1 - LEAST_SKILL) * blind else guess
