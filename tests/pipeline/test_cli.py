import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
from prefect.settings import temporary_settings

from dagan.deployments.servers import free_address
from dagan.tasks.registry.registry import Registry
from dagan.tasks.runtime.home import Home

# Python runs this in the command's process and in each of its children.
WITNESS = """
import json, os, sys

def witness(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        seen = ["host", arguments[1][0]]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        seen = ["host", arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]]
    elif event == "import" and arguments[0].partition(".")[0] in ("torch", "great_expectations", "prefect", "pandas"):
        seen = ["import", arguments[0].partition(".")[0]]
    else:
        return
    if seen not in told:
        told.append(seen)
        with open(os.environ["WITNESS_LOG"], "a") as log:
            print(json.dumps(seen), file=log)

told = []
sys.addaudithook(witness)
"""


@pytest.fixture(scope="module")
def watched(dagan, bare_environment, tmp_path_factory):
    """Run the command as a new user would, in a folder of its own, and see what it imports and connects to."""
    folder = tmp_path_factory.mktemp("user")
    hooks = tmp_path_factory.mktemp("hooks")
    (hooks / "sitecustomize.py").write_text(WITNESS)
    # The command must turn telemetry off by itself, and libraries keep quiet of their own accord under CI or pytest.
    quieting = ("DO_NOT_TRACK", "GX_", "CI", "PYTEST", "GITHUB_")
    environment = {name: value for name, value in bare_environment.items() if not name.startswith(quieting)}

    def run(*arguments):
        log = hooks / "seen.jsonl"
        log.write_text("")
        path = os.pathsep.join(filter(None, [str(hooks), os.environ.get("PYTHONPATH")]))
        done = dagan(*arguments, cwd=folder, env=environment | {"PYTHONPATH": path, "WITNESS_LOG": str(log)})
        seen = [json.loads(line) for line in log.read_text().splitlines()]
        done.hosts, done.imports = ({what for kind, what in seen if kind == wanted} for wanted in ("host", "import"))
        return done

    run.folder = folder
    return run


@pytest.fixture(scope="module")
def fresh_run(watched, files):
    done = watched("run", *files.options(), "--json")
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.slow
def test_a_run_with_nothing_running_prints_one_object_and_no_noise(fresh_run, watched):
    result = json.loads(fresh_run.stdout)
    assert (result["version"], result["promoted"], result["trained"], result["rejected"]) == (1, True, ["rural"], [])
    assert Path(result["report"]).is_file()
    assert fresh_run.stderr == ""
    assert [path.name for path in watched.folder.iterdir()] == [".dagan"]


@pytest.mark.slow
def test_a_run_connects_to_nothing_but_loopback(fresh_run):
    assert "127.0.0.1" in fresh_run.hosts
    assert fresh_run.hosts <= {"127.0.0.1", "localhost", "::1", None}


@pytest.mark.slow
def test_the_temporary_server_records_the_whole_run_before_it_stops(fresh_run, watched):
    with closing(sqlite3.connect(watched.folder / ".dagan" / "prefect" / "prefect.db")) as database:
        tasks = dict(database.execute("select name, state_type from task_run"))
    assert tasks["Write the report"] == "COMPLETED"
    assert set(tasks.values()) == {"COMPLETED"}


@pytest.mark.slow
def test_a_repeated_run_loads_neither_torch_nor_great_expectations(fresh_run, watched, files):
    again = watched("run", *files.options())
    assert {"torch", "great_expectations"} <= fresh_run.imports
    assert again.imports == {"prefect", "pandas"}
    assert "Version 1 of heart_disease was trained on these inputs before" in again.stdout


def test_help_loads_no_library(watched):
    done = watched("run", "--help")
    assert "--source" in done.stdout
    assert done.imports == set()


@pytest.mark.slow
def test_predict_needs_no_prefect_and_agrees_with_the_registered_model(fresh_run, watched, files, tmp_path):
    done = watched("predict", files["test"], "--out", tmp_path / "out.csv")
    assert (done.returncode, done.stderr, done.imports) == (0, "", {"pandas"})
    rows, written = (pd.read_csv(file, dtype=str) for file in (files["test"], tmp_path / "out.csv"))
    pd.testing.assert_frame_equal(written[rows.columns], rows)

    served = Registry(Home(watched.folder / ".dagan"), files.label).load(1, lambda f: mlflow.pyfunc.load_model(str(f)))
    expected = served.predict(pd.read_csv(files["test"]))
    assert list(expected.columns) == ["prediction", "proba_no", "proba_yes"]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv")[expected.columns], expected, check_dtype=False)


@pytest.mark.slow
def test_status_lists_the_versions(fresh_run, watched):
    status = json.loads(watched("status", "--json").stdout)
    assert (status["champion"], [version["version"] for version in status["versions"]], status["rejected"]) == (
        1,
        [1],
        [],
    )


def test_status_of_an_empty_home_creates_nothing(dagan, bare_environment, tmp_path):
    status = json.loads(dagan("status", "--json", cwd=tmp_path, env=bare_environment).stdout)
    assert (status["champion"], status["versions"], list(tmp_path.iterdir())) == (None, [], [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--source", "absent.csv", "--label", "y", "--target", "a=b.csv"], "absent.csv: there is no such file"),
        (["run", "--source", "a.csv", "--label", "y", "--target", "b.csv"], "--target NAME=PATH"),
        (["run", "--source", "a.csv", "--target", "a=b.csv"], "--label"),
        (["run", "--config", "absent.toml"], "absent.toml"),
        (["rollback"], "No model is registered"),
    ],
)
def test_refused_input_gives_one_line_and_status_2(dagan, bare_environment, tmp_path, arguments, message):
    done = dagan(*arguments, "--json", cwd=tmp_path, env=bare_environment)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize(("variable", "server"), [("MLFLOW_TRACKING_URI", "MLflow"), ("PREFECT_API_URL", "Prefect")])
def test_an_unreachable_server_gives_one_line_and_status_1(command, files, first_run, variable, server, monkeypatch):
    url = free_address()
    monkeypatch.setenv(variable, url)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with temporary_settings({"api.url": os.environ["PREFECT_API_URL"]}):
        done = command("run", *files.options())
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert f"{server} at {url}" in done.stderr


def test_an_edited_suite_decides_which_batches_pass(command, files, first_run, name, tmp_path):
    saved = command("validate", *files.options(), "--name", name, "--save-suite", tmp_path / "suite.json")
    assert "400 rows accepted" in saved.stdout
    suite = json.loads((tmp_path / "suite.json").read_text())
    rule = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "age", "max_value": 30}}
    suite["expectations"].append(rule)
    (tmp_path / "suite.json").write_text(json.dumps(suite))
    refused = command("validate", *files.options(), "--name", name, "--suite", tmp_path / "suite.json")
    assert refused.returncode == 2
    assert "rural_clinic.csv" in refused.stderr
    assert '"age"' in refused.stderr


def test_profile_shows_the_shift(command, files, first_run, name):
    shown = command("profile", *files.options(), "--name", name).stdout
    assert "Missing together" in shown
    assert "troponin" in shown


def test_augment_writes_labelled_rows_with_the_targets_gaps(command, files, first_run, name, hospitals, tmp_path):
    assert command("augment", *files.options(), "--name", name, "--out", tmp_path / "out.parquet").returncode == 0
    written, target = pd.read_parquet(tmp_path / "out.parquet"), hospitals.targets["rural_clinic"]
    assert written[files.label].tolist() == hospitals.source[files.label].tolist()
    assert (written[target.columns].isna().mean() - target.isna().mean()).abs().max() < 0.12


@pytest.mark.slow
def test_the_demo_shows_a_true_gain(bare_environment, tmp_path):
    command = [sys.executable, "-m", "dagan.cli", "demo", "--rows", "1000", "--effort", "fast"]
    shown = subprocess.check_output(command, cwd=tmp_path, env=bare_environment, text=True)
    clinics = [line.split() for line in shown.split("True accuracy")[1].splitlines() if "_clinic" in line]
    loss_before, loss_after = (sum(float(clinic[column]) for clinic in clinics) for column in (3, 4))
    assert len(clinics) == 3
    assert loss_after < loss_before
    assert Path(shown.split("Report: ")[1].splitlines()[0]).is_file()
