import numpy as np
import pandas as pd
import pytest
from joblib import Memory

from benchmarks import cases, gain, peers, product, records
from benchmarks.__main__ import main
from benchmarks.cases import FRESH
from benchmarks.measure import METHODS, ORACLES
from benchmarks.records import Key, Records
from benchmarks.report import page
from benchmarks.report.goals import summary
from benchmarks.scores import Answer, score
from benchmarks.suites import PEERS, SUITES, plan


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


@pytest.mark.parametrize("name", ["copied_masks", "gain"])
def test_a_peer_learns_something(name, monkeypatch):
    monkeypatch.setattr(gain, "STEPS", 200)
    case = cases.fresh_case("cancer-mcar-30", 0)
    assert score(getattr(peers, name)(case.problem(), 0), case.truth)["auc"] > 0.9


def test_the_plan_finishes_one_seed_before_the_next_and_names_only_known_methods():
    keys = list(plan(list(SUITES), [0, 1]))
    assert [key.seed for key in keys] == sorted(key.seed for key in keys)
    assert {key.method for key in keys} == {*METHODS, *ORACLES, "cli", "cli_times"}


def test_only_lacking_and_on_request_stale_measurements_are_due(tmp_path, capsys):
    stored = Records(tmp_path, [])
    stored.add(Key("no-shift", "eye-mcar-30", "unadapted", 0), {})
    stored.add(Key("no-shift", "eye-mcar-30", "dagan", 0), {"engine": "earlier"})
    stored.add(Key("no-shift", "eye-mcar-30", "dagan", 1), {"engine": records.engine_digest(False)})

    def due(*options):
        main(["no-shift", "--cases", "eye-*", "--seeds", "0", "1", "--list", "--results", str(tmp_path), *options])
        return [line.removeprefix("no-shift eye-mcar-30 ") for line in capsys.readouterr().out.splitlines()[:-1]]

    assert due() == ["unadapted seed 1"]
    assert due("--stale") == ["dagan seed 0", "unadapted seed 1"]


def test_the_digest_follows_the_code_and_not_its_comments(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "ROOT", tmp_path)
    (tmp_path / "dagan_core").mkdir()

    def digest(code):
        (tmp_path / "dagan_core" / "stages.py").write_text(code)
        return records.engine_digest.__wrapped__(False)

    assert digest('"""Old."""\nSTEPS = 1') == digest('"""New."""\nSTEPS = 1  # why') != digest('"""Old."""\nSTEPS = 2')


def test_a_goal_is_unmeasured_then_met_then_missed(tmp_path, data_folder):
    stored = Records(tmp_path, [])

    def verdict(loss, measured_cases):
        figures = {**dict.fromkeys(PEERS, 0.9), "miceforest": 0.6, "oracle": 0.4, "dagan": loss}
        keys = [Key("fresh", case, method, 0) for case in measured_cases for method in figures]
        stored.values = {key: {"log_loss": figures[key.method]} for key in keys}
        return next(line for line in summary(stored).splitlines() if "Gap ratio, fresh" in line)

    assert "not measured" in verdict(0.42, FRESH[1:])
    assert verdict(0.42, FRESH).endswith("| 0.100¹ | met so far |")
    assert verdict(0.5, FRESH).endswith("| 0.500¹ | **missed** |")


def test_stages_that_share_work_give_the_estimators_answer(monkeypatch):
    for name in ("_augment", "_unadapted"):
        monkeypatch.setattr(product, name, getattr(product, name).func)
    monkeypatch.setattr(product, "_shared", Memory(None))
    problem = cases.fresh_case("diabetes-mnar-50", 0).problem()
    staged, whole = (run(problem, 1, effort="fast") for run in (product.through_stages, product.through_estimator))
    pd.testing.assert_frame_equal(staged.proba, whole.proba)


def test_the_whole_plan_fills_every_table_and_the_page_keeps_its_prose(tmp_path, data_folder):
    scores = {"log_loss": 0.5, "auc": 0.8, "f1": 0.6, "seconds": 2, "megabytes": 9}
    target = scores | {"estimated_auc": 0.8, "interval": [0.7, 0.9], "trusted": True, "two_sample_auc": 0.6}
    record = {"targets": {"target": target} | {f"rate_{rate}": target for rate in cases.RATES}, **scores}
    record |= dict.fromkeys(["unadapted", "fresh", "used", "repeated", "help"], scores)
    copy, stored = tmp_path / "benchmarks.md", Records(tmp_path, [])
    for key in plan(list(SUITES), [0]):
        stored.values[key] = record | ({"log_loss": 0.4} if key.method == "oracle" else {})
    copy.write_text(page.PAGE.read_text() + "Last words.\n")
    tables = page.render(stored)
    page.rewrite(copy, tables, stored)
    assert all(f"<!-- {name} -->\n\n{table}\n" in copy.read_text() for name, table in tables.items())
    assert [name for name, table in tables.items() if "not measured" in table or "lacking" in table] == []
    assert copy.read_text().endswith("Last words.\n")
    assert copy.with_suffix(".png").stat().st_size > 0
