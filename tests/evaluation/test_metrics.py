import numpy as np
import pytest
from sklearn.metrics import f1_score, log_loss, roc_auc_score

from dagan_core.evaluation import metrics
from dagan_core.evaluation.bootstrap import Bootstrap
from dagan_core.task import Classification


def draw(rows, classes, seed):
    """Labels drawn from their own probabilities, which are coarse enough to tie."""
    rng = np.random.default_rng(seed)
    weights = np.exp(rng.normal(size=(rows, classes)).round(1) + np.linspace(1, 0, classes))
    proba = weights / weights.sum(axis=1, keepdims=True)
    return (rng.random((rows, 1)) > proba.cumsum(axis=1)).sum(axis=1), proba


def scores_of(labels, proba, units=None):
    units = np.arange(len(labels)) if units is None else units
    resampled = Bootstrap(units, 10**6, np.random.default_rng(0)).over(units)
    return Classification(proba.shape[1]).scores(labels, proba, proba.argmax(axis=1), resampled)


def reference(labels, proba):
    two = proba.shape[1] == 2
    return {
        "log_loss": log_loss(labels, proba),
        "auc": roc_auc_score(labels, proba[:, 1] if two else proba, multi_class="ovr"),
        "f1": f1_score(labels, proba.argmax(axis=1), average="binary" if two else "weighted"),
    }


@pytest.mark.parametrize("classes", [2, 5])
def test_figures_agree_with_scikit_learn(classes):
    labels, proba = draw(500, classes, 0)
    scores = scores_of(labels, proba)
    for name, expected in reference(labels, proba).items():
        assert getattr(scores, name).value == pytest.approx(expected)
    assert metrics.log_loss(labels, proba) == pytest.approx(scores.log_loss.value)


def test_f1_is_the_rarer_classs_whichever_comes_first():
    labels, proba = draw(500, 2, 0)
    assert scores_of(1 - labels, proba[:, ::-1]).f1.value == pytest.approx(reference(labels, proba)["f1"], abs=0.02)


def test_calibration_error_is_the_gap_between_probability_and_frequency():
    labels = np.array([1] * 60 + [0] * 40)
    assert scores_of(labels, np.tile([0.1, 0.9], (100, 1))).calibration_error.value == pytest.approx(0.3)
    assert scores_of(*draw(10_000, 3, 0)).calibration_error.value < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 4])
def test_intervals_hold_the_truth_about_95_times_in_100(classes):
    truth = reference(*draw(200_000, classes, 1000))
    samples = [scores_of(*draw(300, classes, seed)) for seed in range(100)]
    for name, value in truth.items():
        holdout = sum(getattr(scores, name).low <= value <= getattr(scores, name).high for scores in samples)
        assert holdout >= 88, name
        figures = [getattr(scores, name) for scores in samples]
        width = np.mean([figure.high - figure.low for figure in figures])
        assert width == pytest.approx(3.92 * np.std([figure.value for figure in figures]), rel=0.25), name


def test_copies_of_a_row_do_not_narrow_an_interval():
    labels, proba = draw(200, 2, 0)
    once = scores_of(labels, proba)
    copied = scores_of(np.tile(labels, 12), np.tile(proba, (12, 1)), np.tile(np.arange(200), 12))
    for (name, single), (_, many) in zip(once, copied, strict=True):
        assert (many.low, many.high) == pytest.approx((single.low, single.high), abs=1e-4), name


@pytest.mark.parametrize("rows", [0, 1, 50])
def test_one_class_or_no_rows_give_no_nan_and_an_auc_that_claims_nothing(rows):
    scores = scores_of(np.zeros(rows, dtype=int), np.tile([0.0, 1.0], (rows, 1)))
    assert np.isfinite([[figure.low, figure.value, figure.high] for _, figure in scores]).all()
    assert (scores.auc.low, scores.auc.value, scores.auc.high) == (0, 0.5, 1)
