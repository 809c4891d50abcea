"""`prefect.yaml`, on a Prefect server, an MLflow server and a process worker of the user's own."""

import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml
from mlflow import MlflowClient

from dagan.deployments.runner import deployments
from dagan.deployments.servers import free_address, mlflow_server, prefect_server, supervised
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.registry.client import connect
from dagan.tasks.runtime.home import Home

PREFECT_YAML = Path(__file__).parents[2] / "prefect.yaml"


def test_prefect_yaml_holds_the_deployments_that_serve_makes():
    listed = {each["entrypoint"] for each in yaml.safe_load(PREFECT_YAML.read_text())["deployments"]}
    assert listed == {each.entrypoint for each in deployments(RunSettings(label="y"))}


@pytest.mark.slow
def test_deploy_all_and_a_process_worker_turn_a_batch_into_a_champion(
    files, bare_environment, tmp_path, monkeypatch, eventually
):
    servers, prefect, mlflow = Home(tmp_path / "servers"), free_address(), free_address()
    monkeypatch.setenv("PREFECT_HOME", str(servers.folder("prefect")))
    shutil.copy(PREFECT_YAML, tmp_path)
    (tmp_path / "inbox" / "rural").mkdir(parents=True)
    shutil.copy(files["rural_clinic"], tmp_path / "inbox" / "rural")
    (tmp_path / "dagan.toml").write_text(
        f'source = "{files["source"]}"\nlabel = "{files.label}"\ninbox = "inbox"\n[training]\neffort = "fast"'
    )
    environment = bare_environment | {
        "PREFECT_API_URL": f"{prefect}/api",
        "PREFECT_HOME": str(tmp_path / "client"),
        "MLFLOW_TRACKING_URI": mlflow,
        "DAGAN_CONFIG": str(tmp_path / "dagan.toml"),
        "PWD": str(tmp_path),
    }

    def run_prefect(*arguments):
        command = [sys.executable, "-m", "prefect", "--no-prompt", *arguments]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    def retrained():
        wanted = {"flow_runs": {"state": {"name": {"any_": ["Retrained"]}}}}
        return httpx.post(f"{prefect}/api/flow_runs/filter", json=wanted, timeout=60).json()

    with ExitStack() as stack:
        connect(servers)
        started = [prefect_server(servers, prefect, temporary=False), mlflow_server(servers, mlflow)]
        for server in [stack.enter_context(each) for each in started]:
            server.wait()
        run_prefect("work-pool", "create", "dagan", "--type", "process")
        run_prefect("deploy", "--all")
        stack.enter_context(
            supervised("worker", ["prefect", "worker", "start", "--pool", "dagan"], environment, bool, None)
        )
        eventually(retrained, 400)
        assert MlflowClient(mlflow, mlflow).get_model_version_by_alias(files.label, "champion").version == "1"

        out = tmp_path / "scores.csv"
        run_prefect("deployment", "run", "score-batch/dagan", "-p", f"file={files['test']}", "-p", f"out={out}")
        eventually(out.exists, 200)
    assert (tmp_path / ".dagan" / "reports").is_dir()
    assert not (tmp_path / ".dagan" / "mlflow.db").exists()
