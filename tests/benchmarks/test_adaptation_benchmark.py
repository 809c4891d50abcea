import numpy as np
import pandas as pd
import pytest

from benchmarks import adaptation, cases, gain, peers
from benchmarks.cases import FRESH
from benchmarks.records import Key
from benchmarks.report.goals import summary
from benchmarks.report.view import View
from benchmarks.scores import Answer, score
from benchmarks.suites import PEERS
from dagan_core import AdaptiveClassifier


def test_a_method_is_given_no_label_of_the_target_or_the_test():
    case = cases.fresh_case("cancer-mar-60", 0)
    problem = case.problem()
    assert all(case.label not in frame for frame in [problem.features, problem.queries, *problem.targets.values()])
    assert problem.labels.index.intersection(case.tests["target"].index).empty


def test_scores_match_a_worked_example():
    truth = pd.Series(["no", "no", "yes", "no", "no", "yes"], index=list("aaabbb"))
    yes = np.array([0.2, 0.2, 0.8, 0.2, 0.8, 0.2])
    values = score(Answer(pd.DataFrame({"yes": yes, "no": 1 - yes})), truth)
    assert values.pop("targets")["a"] == {"log_loss": 0.2231, "auc": 1, "f1": 1}
    assert values == {"log_loss": 0.6852, "auc": 0.625, "f1": 0.5}


@pytest.mark.parametrize("name", ["copied_masks", "bagged", "pooled", "gain"])
def test_a_peer_learns_something(name, monkeypatch):
    monkeypatch.setattr(gain, "STEPS", 200)
    # On a busy machine, LightGBM's threads spend most of their time waiting for each other.
    monkeypatch.setattr(peers, "available_cores", lambda: 1)
    assert adaptation.measure(cases.fresh_case, "cancer-mcar-30", name, 0)["auc"] > 0.9


def test_pooled_rows_name_their_site_and_keep_their_label(data_folder):
    case = cases.stored_case("heart", 0)
    pooled = case.pooled_problem()
    zurich = pooled.features["_site"] == "zurich"
    assert list(pooled.labels[zurich]) == list(case.withheld["zurich"])
    assert len(pooled.labels) == len(case.source) + sum(map(len, case.targets.values()))
    assert list(pooled.queries["_site"]) == list(case.truth.index)


def test_a_persons_identifier_is_no_feature(data_folder):
    problem = cases.stored_case("readmission", 0).problem()
    assert all("patient_nbr" not in rows for rows in [problem.features, problem.queries, *problem.targets.values()])


def test_the_site_gap_averages_over_sites_and_then_over_cases():
    losses = {
        "icu": {"unadapted": [1, 2], "bagged": [0.9, 1.8], "pooled": [0.5, 1], "dagan": [0.9, 1]},
        "support-diseases": {"unadapted": [4], "bagged": [4.4], "pooled": [2], "dagan": [2]},
    }
    values = {
        Key("sites", case, method, 0): {"targets": {site: {"log_loss": loss} for site, loss in enumerate(sites)}}
        for case, methods in losses.items()
        for method, sites in methods.items()
    }
    values[Key("sites", "support-diseases", "bagged", 0)] = {"log_loss": 4.4}
    assert View(values).site_gap("sites", list(losses)).to_dict() == {0: pytest.approx((0.6 - 0.5) / (1 - 0.5))}


def test_a_goal_is_unmeasured_then_met_then_missed(data_folder):
    def verdict(loss, measured_cases):
        figures = {**dict.fromkeys(PEERS, 0.9), "miceforest": 0.6, "oracle": 0.4, "dagan": loss}
        keys = [Key("fresh", case, method, 0) for case in measured_cases for method in figures]
        values = {key: {"log_loss": figures[key.method]} for key in keys}
        return next(line for line in summary(View(values)).splitlines() if "Gap ratio, fresh" in line)

    assert "not measured" in verdict(0.42, FRESH[1:])
    assert verdict(0.42, FRESH).endswith("| 0.100¹ | met so far |")
    assert verdict(0.5, FRESH).endswith("| 0.500¹ | **missed** |")


@pytest.mark.slow
def test_the_benchmark_gives_the_estimators_answers_with_and_without_labels():
    case = cases.fresh_case("diabetes-mnar-50", 0)
    problem, labels = case.problem(), case.withheld["target"]
    staged = adaptation.through_stages(problem, 1, effort="fast")
    for answer, count in (staged, 0), (staged.informed(case.withheld)["25 labels"], 25):
        targets = {"target": problem.targets["target"].assign(**{case.label: labels.iloc[:count]})}
        model = AdaptiveClassifier(effort="fast", random_state=1).fit(problem.features, problem.labels, targets)
        np.testing.assert_allclose(answer.proba, model.predict_proba(problem.queries, target="target"))
