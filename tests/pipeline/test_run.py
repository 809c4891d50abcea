import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow.artifacts import load_text
from prefect import flow

from dagan.flows.execution import failure
from dagan.flows.execution.run_lock import RunInProgress, run_lock
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.registry.loading import champion_of
from dagan.tasks.registry.registry import Registry, registered_names
from dagan.tasks.status import status_of
from dagan_core import AdaptiveClassifier
from dagan_core.scoring.errors import InputError


def flow_run_of(home, result):
    return Registry(home, result.name).client.get_run(result.mlflow_run).data.tags["prefect.flow_run_id"]


@pytest.fixture
def computed(home, prefect_api, eventually):
    """The stages that Prefect shows as run, rather than cached, in the flow run behind a result."""

    def stages(result):
        def finished():
            runs = prefect_api("/task_runs/filter", flow_runs={"id": {"any_": [flow_run_of(home, result)]}})
            done = all(run["state_type"] == "COMPLETED" for run in runs)
            return done and any(run["name"] == "Write the report" for run in runs) and runs

        return {run["name"] for run in eventually(finished) if run["state_name"] != "Cached"} - {
            "Register",
            "Plot the gaps",
        }

    return stages


def test_the_first_version_becomes_champion(home, first_run):
    registry = Registry(home, "first")
    assert (first_run.version, first_run.promoted, registry.get_alias("champion")) == (1, True, 1)
    assert registry.get(1).reason == first_run.reason
    low, high = first_run.targets["rural"].estimated_auc_interval
    assert 0.5 < first_run.targets["rural"].estimated_auc < 1
    assert low < first_run.targets["rural"].estimated_auc < high
    assert "rural" in Path(first_run.report).read_text(encoding="utf-8")


def test_mlflow_holds_the_settings_digests_curves_metrics_suite_and_report(home, first_run):
    client = Registry(home, "first").client
    run = client.get_run(first_run.mlflow_run)
    assert run.info.status == "FINISHED"
    assert run.data.params["training.effort"] == "fast"
    assert {"digest.code", "digest.source", "digest.targets/rural"} <= set(run.data.params)
    assert run.data.metrics["targets/rural/candidate/auc"] == pytest.approx(first_run.targets["rural"].estimated_auc)
    curves = [name for name in run.data.metrics if name.startswith("targets/rural/generators/")]
    assert len(curves) >= 2
    assert max(len(client.get_metric_history(run.info.run_id, curve)) for curve in curves) > 1
    assert json.loads(load_text(f"{run.info.artifact_uri}/suite.json"))["expectations"]
    assert load_text(f"{run.info.artifact_uri}/report.html") == Path(first_run.report).read_text(encoding="utf-8")


def test_prefect_shows_the_summary_with_its_plot(home, first_run, prefect_api):
    artifacts = prefect_api("/artifacts/filter", flow_runs={"id": {"any_": [flow_run_of(home, first_run)]}})
    (summary,) = (artifact["data"] for artifact in artifacts if artifact["key"] == "first-summary")
    assert "| rural |" in summary
    assert "data:image/png;base64," in summary


def test_the_same_inputs_train_nothing_and_register_nothing(home, retrain, files, first_run, computed):
    again = retrain(files.settings("first"))
    assert (again.version, again.trained, again.repeated) == (1, [], True)
    assert (again.promoted, again.reason, again.targets) == (True, first_run.reason, first_run.targets)
    assert computed(again) <= {"Write the report"}
    assert "new champion" in Path(again.report).read_text(encoding="utf-8")
    assert len(Registry(home, "first").versions()) == 1


def test_the_same_rows_in_another_file_and_format_train_nothing(
    retrain, files, first_run, hospitals, tmp_path, computed
):
    pd.read_csv(files["rural_clinic"], dtype=str, keep_default_na=False).to_csv(
        tmp_path / "a.tsv", sep="\t", index=False
    )
    again = retrain(files.settings("first", {"rural": tmp_path / "a.tsv"}))
    assert again.version == 1
    assert computed(again) == {"Validate: rural/a.tsv", "Write the report"}


@pytest.mark.slow
def test_a_change_reruns_what_depends_on_it_and_no_more(retrain, files, first_run, name, hospitals, tmp_path, computed):
    retrain(files.settings(name))
    hospitals.targets["walk_in_clinic"].head(301).to_csv(tmp_path / "new.csv", index=False)
    targets = {"rural": files["rural_clinic"], "walk-in": tmp_path / "new.csv"}
    second = retrain(files.settings(name, targets))
    assert (second.version, second.trained) == (2, ["walk-in"])
    per_target = {
        f"{stage}: walk-in" for stage in ("Join batches", "Profile", "Train generators", "Augment", "Retrain")
    }
    assert computed(second) == {"Validate: walk-in/new.csv", *per_target, "Retrain", "Evaluate", "Write the report"}

    gated = retrain(files.settings(name, targets, gate={"max_source_loss": 0.4, "max_target_loss": 0.03}))
    assert gated.version == 2
    assert computed(gated) <= {"Write the report"}

    reweighted = retrain(files.settings(name, targets, training={"effort": "fast", "objective": "gdro"}))
    assert computed(reweighted) == {"Retrain", "Evaluate", "Write the report"}


@pytest.mark.slow
def test_labels_for_the_same_rows_reach_the_classifier_but_not_the_generators(
    retrain, files, name, hospitals, tmp_path
):
    rows = hospitals.tests["rural_clinic"]
    rows.drop(columns=files.label).to_csv(tmp_path / "rows.csv", index=False)
    assert retrain(files.settings(name, {"rural": tmp_path / "rows.csv"})).targets["rural"].basis == "estimate"
    labelled = retrain(files.settings(name, {"rural": files["test"]}))
    assert (labelled.version, labelled.trained, labelled.targets["rural"].basis) == (2, [], "labels")


def test_the_flow_and_the_estimator_give_the_same_model(home, files, first_run):
    source, target, rows = (pd.read_csv(files[table]) for table in ("source", "rural_clinic", "test"))
    estimator = AdaptiveClassifier(effort="fast", random_state=0)
    estimator.fit(source.drop(columns=files.label), source[files.label], targets={"rural": target})
    registered = champion_of(Registry(home, "first")).load(rows.head)
    rows = rows.drop(columns=files.label)
    np.testing.assert_allclose(registered.predict_proba(rows), estimator.predict_proba(rows), atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "score"), [("dagan", "loss"), ("paper", "two_sample_auc")])
def test_effort_best_logs_its_trials_as_nested_runs(retrain, files, registry, method, score):
    result = retrain(files.settings(registry.name, training={"method": method, "effort": "best", "time_limit": 10}))
    experiment = registry.client.get_run(result.mlflow_run).info.experiment_id
    trials = registry.client.search_runs([experiment], f"tags.`mlflow.parentRunId` = '{result.mlflow_run}'")
    assert result.promoted
    assert trials
    assert all(trial.data.params and trial.data.metrics[score] > 0 for trial in trials)


def test_a_bad_batch_is_left_out_untouched_and_the_others_go_on(
    home, retrain, files, first_run, name, hospitals, tmp_path, events, eventually
):
    (tmp_path / "good.csv").write_bytes(Path(files["rural_clinic"]).read_bytes())
    bad = hospitals.targets["rural_clinic"].assign(age="forty").to_csv(index=False)
    (tmp_path / "bad.csv").write_text(bad)
    (tmp_path / "empty.csv").touch()
    result = retrain(files.settings(name, {"rural": tmp_path}))
    causes = {Path(batch.file).name: batch.cause for batch in result.rejected}
    assert set(causes) == {"bad.csv", "empty.csv"}
    assert '"age"' in causes["bad.csv"]
    assert "forty" in Path(result.report).read_text(encoding="utf-8")
    assert result.targets == first_run.targets
    assert (tmp_path / "bad.csv").read_text() == bad
    assert status_of(home, name).rejected == result.rejected

    retrain(files.settings(name, {"rural": tmp_path}))
    assert len(eventually(lambda: len(found := events("batch.rejected")) >= 2 and found)) == 2


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("missing file", "absent.csv: there is no such file"),
        ("unknown label", "source.csv: .*heart_disease"),
        ("single class", "table.csv: .*class"),
        ("empty table", "table.csv: .*no rows"),
        ("another table", "table.csv: .*another table"),
        ("broken suite", "table.csv: .*JSON"),
    ],
)
def test_refused_input_leaves_the_registry_as_it_was(home, retrain, files, hospitals, name, tmp_path, fault, message):
    table, source = str(tmp_path / "table.csv"), hospitals.source
    rows, changes = {
        "missing file": (source, {"targets": {"rural": tmp_path / "absent.csv"}}),
        "unknown label": (source, {"label": "hart_disease"}),
        "single class": (source.assign(heart_disease="no"), {"source": table}),
        "empty table": (source.head(0), {"source": table}),
        "another table": (pd.DataFrame({"x": range(50), "y": range(50)}), {"targets": {"rural": table}}),
        "broken suite": (source, {"suite": table}),
    }[fault]
    rows.to_csv(table, index=False)
    with pytest.raises(InputError, match=message):
        retrain(files.settings(name, **changes))
    assert name not in registered_names(home, "classifier")


def test_an_imputers_name_is_refused(retrain, files, registry):
    registry.client.create_registered_model(registry.name, tags={"dagan.kind": "imputer"})
    with pytest.raises(InputError, match="registered imputer"):
        retrain(files.settings(registry.name))


def test_a_failed_run_is_announced(retrain, files, name, events, eventually):
    with pytest.raises(InputError):
        retrain(files.settings(name, label="absent"))
    assert "absent" in eventually(lambda: events("run.failed"))[0]["cause"]


@pytest.mark.parametrize(("ending", "emitted"), [(KeyboardInterrupt, 0), (SystemExit, 1)])
def test_a_crash_is_a_failure_unless_the_run_was_only_stopped(home, name, ending, emitted, monkeypatch):
    @flow(on_crashed=[failure.emit_failure])
    def crashing(name):
        raise ending

    events = []
    monkeypatch.setattr(failure, "emit", lambda *event, **payload: events.append(event))
    with pytest.raises(ending):
        crashing(name)
    assert events == [("run.failed", name)] * emitted


@pytest.mark.parametrize(("ending", "remembered"), [(KeyboardInterrupt, True), (OSError, True), (InputError, False)])
def test_a_run_that_is_interrupted_or_fails_is_left_for_the_next_one_to_close(home, name, ending, remembered):
    @flow
    def interrupted():
        with suppress(ending), run_lock(Workspace.open(), name):
            raise ending

    interrupted()
    assert (RunInProgress.read(home.records(name)).flow_run is not None) == remembered


def test_hostile_names_stay_text_and_inside_the_home(home, retrain, files, first_run, prefect_api):
    site = "../../<img src=x> {a} 'é' |"
    result = retrain(files.settings("it's <b>& é", {site: files["rural_clinic"]}))
    assert list(result.targets) == [site]
    assert Path(result.report).parent == home.root / "reports"
    assert retrain(files.settings("it's <b>& é", {site: files["rural_clinic"]})).repeated
    artifacts = prefect_api("/artifacts/filter", flow_runs={"id": {"any_": [flow_run_of(home, result)]}})
    for text in (Path(result.report).read_text(encoding="utf-8"), *(artifact["data"] for artifact in artifacts)):
        assert "<img src=x" not in text
        assert "<b>&" not in text
