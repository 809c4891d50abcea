"""What a model remembers of its sites between runs, and what they can tell it."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from dagan.tasks.registry import promotion
from dagan.tasks.registry.lineage import KEPT


@pytest.fixture
def always_better(monkeypatch):
    """A gate that would promote anything, so that only what is known of the inputs can stop a version."""
    from dagan_core.evaluation.results import Decision

    monkeypatch.setattr("dagan.tasks.register.decide", lambda *_: Decision(promoted=True, outcome="better", reason=""))


@pytest.mark.slow
def test_a_site_leaves_the_model_only_when_it_is_retired(
    home, command, retrain, files, first_run, registry, tmp_path, always_better
):
    only_file = shutil.copy(files["rural_clinic"], tmp_path)
    retrain(files.settings(registry.name, {"rural": only_file}))
    Path(only_file).write_text("broken")
    others = files.settings(registry.name, {"rural": only_file, "twin": files["rural_clinic"]})
    kept = retrain(others)
    assert (list(kept.targets), kept.trained, kept.promoted) == (["rural", "twin"], [], True)
    assert '"rural" has no usable batch' in kept.notes[0]

    shutil.rmtree(home.records(registry.name) / KEPT)
    held = retrain(others)
    assert (held.outcome, registry.get_alias("champion"), registry.get_alias("challenger")) == ("held", 2, 3)
    assert 'serves "rural"' in held.reason

    assert '"rural", "twin"' in command("retire", "rurl", "--name", registry.name).stderr
    assert command("retire", "rural", "--name", registry.name).returncode == 0
    assert (list((retired := retrain(others)).targets), retired.version, retired.promoted) == (["twin"], 3, True)


@pytest.mark.slow
def test_a_version_with_the_rows_of_a_withdrawn_one_is_held(
    retrain, files, first_run, registry, hospitals, tmp_path, always_better
):
    def run(rows):
        hospitals.tests["rural_clinic"].head(rows).to_csv(tmp_path / "rows.csv", index=False)
        return retrain(files.settings(registry.name, {"rural": tmp_path / "rows.csv"}))

    retrain(files.settings(registry.name))
    report = Path(run(390).report).read_text(encoding="utf-8")
    promotion.roll_back(registry)

    again = run(390)
    assert Path(again.report).read_text(encoding="utf-8") == report
    assert "stays withdrawn" in registry_report(registry, again)
    longer = run(400)
    assert (longer.outcome, registry.get_alias("champion")) == ("held", 1)
    assert 'version 2 brought in before it was withdrawn: rows of "rural"' in longer.reason


def registry_report(registry, result):
    from mlflow.artifacts import load_text

    return load_text(f"{registry.client.get_run(result.mlflow_run).info.artifact_uri}/report.html")


def test_a_label_typed_another_way_names_the_same_model(home, retrain, files, first_run):
    first = retrain(files.settings("", label="heart_disease"))
    again = retrain(files.settings("", label="Heart_Disease "))
    assert (again.name, again.version, again.repeated) == (first.name, 1, True)


@pytest.mark.slow
def test_late_labels_and_a_base_rate_reach_their_sites_model(command, files, hospitals, name, tmp_path):
    def with_ids(table, start):
        return table.assign(visit=[f"V{start + number}" for number in range(len(table))])

    rows = with_ids(hospitals.tests["rural_clinic"], 1000)
    with_ids(hospitals.source, 0).to_csv(tmp_path / "source.csv", index=False)
    rows.drop(columns=files.label).to_csv(tmp_path / "rows.csv", index=False)
    with_ids(rows, 1000)[["visit", files.label]].head(60).replace("V1000", "V9").to_csv(
        tmp_path / "late.csv", index=False
    )
    sites = ["--target", f"a={tmp_path / 'rows.csv'}", "--target", f"b={tmp_path / 'rows.csv'}", "--id", "visit"]
    run = [
        "run",
        "--source",
        tmp_path / "source.csv",
        "--label",
        files.label,
        "--effort",
        "fast",
        "--name",
        name,
        *sites,
    ]

    assert 'given for "c"' in command(*run, "--base-rate", "c:yes=0.1").stderr
    done = command(*run, "--labels", f"a={tmp_path / 'late.csv'}", "--base-rate", "b:yes=0.1", "--json")
    told = json.loads(done.stdout)["targets"]
    assert (told["a"]["labelled_rows"], told["a"]["unmatched_labels"], told["b"]["labelled_rows"]) == (59, 1, 0)

    score = ["predict", tmp_path / "rows.csv", "--out", tmp_path / "out.csv", "--name", name]
    assert command(*score, "--target", "b").returncode == 0
    assert pd.read_csv(tmp_path / "out.csv")["proba_yes"].mean() == pytest.approx(0.1, abs=0.02)
    assert '"elsewhere"' in command(*score, "--target", "elsewhere").stderr
    assert pd.read_csv(tmp_path / "out.csv")["proba_yes"].mean() > 0.3
