import numpy as np
import pytest
from scipy.special import softmax

from dagan_core.fitting.deadline import Deadline
from dagan_core.fitting.mixture_weights import fit_mixture_weights
from dagan_core.fitting.search import RandomSearch, Trial
from dagan_core.fitting.temperature import fit_temperature
from dagan_core.task import Classification


def draw(proba, random):
    return (random.random((len(proba), 1)) > proba.cumsum(1)).sum(1)


@pytest.mark.parametrize("factor", [0.4, 1, 3])
def test_a_known_temperature_is_recovered(factor):
    random = np.random.default_rng(0)
    logits = random.normal(size=(5000, 3))
    labels = draw(softmax(factor * logits, 1), random)
    assert fit_temperature(logits, labels, np.ones(5000)) == pytest.approx(factor, rel=0.1)


def test_known_mixture_weights_are_recovered():
    random = np.random.default_rng(0)
    models = softmax(3 * random.normal(size=(3, 5000, 4)), 2)
    labels = draw(np.tensordot([0.7, 0.3, 0], models, 1), random)
    found = fit_mixture_weights(models[:, np.arange(5000), labels], np.ones(5000), np.ones(3))
    assert found == pytest.approx([0.7, 0.3, 0], abs=0.03)


@pytest.mark.parametrize(("seconds", "best"), [(None, [4, 2, 5, 3]), (0, [0])])
def test_a_search_keeps_the_best_of_each_slot_and_always_tries_once(seconds, best):
    search = RandomSearch(Deadline.within(seconds), keep=2)
    search.run(lambda number: search.record(number % 2, Trial("model", {}, -number), number), range(6))
    assert search.best == best


@pytest.mark.parametrize("classes", [2, 4])
def test_a_tasks_gradients_are_the_derivatives_of_its_loss(classes):
    task, random, step = Classification(classes), np.random.default_rng(0), 1e-4
    labels, logits = random.integers(classes, size=20), random.normal(size=(20, classes)) * (np.arange(classes) > 0)
    baseline, last = task.baseline(labels), step * np.eye(classes)[-1]
    below, at, above = (task.row_losses(labels, task.predict(logits + baseline + n * last)) for n in (-1, 0, 1))
    grad, hess = task.gradients(labels, logits[:, 1] if classes == 2 else logits, baseline)
    np.testing.assert_allclose(grad[:, -1], (above - below) / (2 * step), atol=1e-6)
    np.testing.assert_allclose(hess[:, -1], (above - 2 * at + below) / step**2, atol=1e-5)
