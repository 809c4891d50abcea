from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from dagan_core import InputError, stages
from dagan_core.evaluation.metrics import log_loss
from dagan_core.fitting import deadline
from dagan_core.learners.groups import GroupWeights
from dagan_core.learners.lightgbm import Boosting
from dagan_core.learners.search import vary
from dagan_core.settings import MethodSettings


@pytest.fixture(scope="module")
def sites(simulate, adapt):
    """One site never measures a, the other never measures c."""
    blind = {"east": {"a": np.nan}, "west": {"c": np.nan}}
    parts = {name: adapt(simulate(800, 0), simulate(400, 1).assign(**gaps)) for name, gaps in blind.items()}
    source = parts["east"][0]
    unadapted = stages.fit_unadapted(source, MethodSettings(effort="fast"))
    targets, generators, augmented = ({name: part[i] for name, part in parts.items()} for i in (1, 2, 3))

    def retrain(estimator=None, **settings):
        settings = MethodSettings(**{"effort": "fast", **settings})
        return stages.retrain(source, targets, generators, augmented, unadapted, settings, estimator)

    def losses(model):
        test = simulate(3000, 2)
        labels = (test["label"] == "well").to_numpy(int)
        return np.array([log_loss(labels, model.predict_proba(test.assign(**gaps))) for gaps in blind.values()])

    return retrain, losses, losses(unadapted)


@pytest.mark.parametrize("objective", ["erm", "gdro", "excess"])
def test_every_objective_helps_the_site_that_lost_the_most(sites, objective):
    retrain, losses, before = sites
    after = losses(retrain(objective=objective).model)
    assert after[0] < before[0]
    assert after[1] < 1.1 * before[1]


def test_gdro_follows_the_largest_loss_and_excess_the_one_furthest_above_its_floor():
    losses = np.array([0.6, 0.3])
    assert GroupWeights([1, 1], "gdro").update(losses).tolist() == [1, 0]
    assert GroupWeights([1, 1], "excess", [0.6, 0.1]).update(losses).argmax() == 1
    assert GroupWeights([3, 1]).update(losses).tolist() == [0.75, 0.25]


@pytest.mark.usefixtures("brief")
def test_effort_best_reports_its_trials_and_drops_those_past_the_time_limit(sites, monkeypatch):
    # Each look at the clock takes a second, whatever the machine.
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=count().__next__))
    retrain, losses, before = sites
    candidate = retrain(effort="best", time_limit=450)
    assert len({str(settings) for settings, _ in candidate.trials}) == len(candidate.trials) > 0
    assert losses(candidate.model)[0] < before[0]
    assert retrain(effort="best", time_limit=1e-6).trials == []


def test_the_search_tries_only_settings_that_lightgbm_accepts():
    random, extreme = np.random.default_rng(0), Boosting(100, 0.1, leaves=4, feature_share=0.8)
    tried = [vary(extreme, random) for _ in range(200)]
    assert min(each.leaves for each in tried) == 2
    assert max(each.feature_share for each in tried) == 1


def test_a_users_estimator_is_retrained_and_declares_its_needs(sites):
    retrain, losses, _ = sites
    with threadpool_limits(1):
        model = retrain(HistGradientBoostingClassifier(max_iter=30, max_depth=3)).model
        assert losses(model).max() < 0.6  # chance is 0.69
    assert any(need.startswith("scikit-learn==") for need in model.requirements)


def test_an_estimator_that_cannot_take_gaps_is_refused_with_the_fix(sites):
    with pytest.raises(InputError, match=r"(?s)LogisticRegression could not be fitted.*Pipeline"):
        sites[0](LogisticRegression())
