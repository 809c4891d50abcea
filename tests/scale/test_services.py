"""`dagan serve` with its tables and its cache on S3, its tasks on Dask, and both its databases in PostgreSQL."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from unittest import mock

import httpx
import mlflow
import psutil
import pytest
from prefect.context import refresh_global_settings_context

from dagan.cli import app
from dagan.cli.failures import exit_statuses
from dagan.deployments.servers import answers, free_address
from dagan.deployments.session import flush_to_server, join_running_server
from dagan.flows.retrain import profile_targets, retrain
from dagan.flows.watch import CHECKED, RETRAINED, watch_inbox
from dagan.tasks.cache.eviction import clean
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.runtime.errors import ServiceError
from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.serving import USER, Serving, password
from dagan.tasks.status import status_of
from dagan_core.synthetic.simulation import simulate_hospitals

pytestmark = pytest.mark.slow

HOSPITALS = simulate_hospitals(400, seed=0)
CONFIG = """
source = "s3://dagan/source.parquet"
label = "heart_disease"
inbox = "s3://dagan/inbox"
training.effort = "fast"
watch.cron = "0 0 1 1 *"

[operations]
store = "{store}"
dask = "{dask}"
"""


@dataclass(frozen=True)
class Service:
    home: Home
    urls: Serving
    process: subprocess.Popen

    def post(self, path, **body):
        url, login = f"{self.urls.prefect_url}/api{path}", (USER, password(self.home))
        return httpx.post(url, json=body, auth=login, timeout=60).raise_for_status().json()


def upload(s3, batch, rows):
    s3.pipe_file(f"dagan/inbox/{batch}", rows.to_csv(index=False).encode())


@pytest.fixture(scope="module")
def service(environment, postgres, s3, cluster, background, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    s3.pipe_file("dagan/source.parquet", HOSPITALS.source.to_parquet())
    (folder / "dagan.toml").write_text(CONFIG.format(store="s3://dagan/cache", dask=cluster.address))
    environment.setenv("DAGAN_HOME", str(folder / "home"))
    environment.setenv("DAGAN_CONFIG", str(folder / "dagan.toml"))
    environment.setenv("MLFLOW_TRACKING_URI", f"postgresql://{postgres.address('mlflow')}")
    database = {"PREFECT_SERVER_DATABASE_CONNECTION_URL": f"postgresql+asyncpg://{postgres.address('prefect')}"}
    command, log = [sys.executable, "-um", "dagan.cli", "serve", "--port=0", "--mlflow-port=0"], folder / "log"
    with background(command, log, lambda: "Watching" in log.read_text(), env=os.environ | database) as process:
        home = Workspace.open().home
        with mock.patch.dict(os.environ):
            assert join_running_server(home)
            yield Service(home, Serving.current(home), process)
            # Logs that are still waiting would be sent at exit, to a server that is gone.
            flush_to_server()
        refresh_global_settings_context()


@pytest.fixture(scope="module")
def first_check(service, s3):
    """The flow run in which the deployment found the first batches of two sites."""
    for site in ("rural_clinic", "walk_in_clinic"):
        upload(s3, f"{site}/1.csv", HOSPITALS.targets[site])
    (deployment,) = service.post("/deployments/filter", flows={"name": {"any_": ["watch-inbox"]}})
    wanted = {"id": {"any_": [service.post(f"/deployments/{deployment['id']}/create_flow_run")["id"]]}}
    deadline = time.monotonic() + 900
    while not (run := service.post("/flow_runs/filter", flow_runs=wanted)[0])["end_time"]:
        assert time.monotonic() < deadline
        time.sleep(1)
    assert run["state_name"] == RETRAINED, run["state"]["message"]
    return run


@pytest.fixture
def configure(service, cluster, tmp_path, monkeypatch):
    def write(store="s3://dagan/cache", dask=cluster.address):
        (tmp_path / "dagan.toml").write_text(CONFIG.format(store=store, dask=dask))
        monkeypatch.setenv("DAGAN_CONFIG", str(tmp_path / "dagan.toml"))

    return write


def test_batches_on_s3_become_a_champion_that_a_consumer_loads_over_http(service, first_check, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", service.urls.mlflow_url)
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", USER)
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", password(service.home))
    rows = HOSPITALS.tests["walk_in_clinic"]
    predictions = mlflow.pyfunc.load_model("models:/heart_disease@champion").predict(rows).prediction
    assert (predictions == rows.heart_disease).mean() > 0.65


def test_both_workers_ran_the_per_target_tasks_against_the_store_on_s3(service, first_check, cluster, s3):
    # Four stages for each of the two targets, and the unadapted model.
    assert sum(cluster.tasks_done()) == 9
    assert min(cluster.tasks_done()) > 0
    assert len(s3.glob("dagan/cache/train-target-generators/*/entry.json")) == 2
    assert not (service.home.root / "cache").exists()
    shown = service.post("/task_runs/filter", flow_runs={"id": {"any_": [first_check["id"]]}})
    assert {run["name"]: run["state_type"] for run in shown}["Train generators: rural_clinic"] == "COMPLETED"


def test_both_databases_are_in_postgresql_and_its_password_is_not_shown(service, first_check, postgres):
    assert postgres.query("mlflow", "select name, alias, version from registered_model_aliases") == [
        ("heart_disease", "champion", 1)
    ]
    assert postgres.query("prefect", f"select state_name from flow_run where id = '{first_check['id']}'") == [
        (RETRAINED,)
    ]
    assert not list(service.home.root.rglob("*.db"))
    shown = json.dumps([service.post("/logs/filter"), service.post("/artifacts/filter")])
    assert "test-secret" not in shown + (service.home.root.parent / "log").read_text()


def test_after_cleaning_a_run_without_dask_arrives_at_the_same_version(service, first_check, s3, configure):
    on_dask = retrain()
    assert (on_dask.version, on_dask.trained) == (1, [])
    # Here the store is the bucket that also holds the user's tables.
    configure(store="s3://dagan")
    assert clean(Workspace.open()).removed == 0
    configure(dask="")
    assert clean(Workspace.open()).removed > 10
    assert [path for path in s3.glob("dagan/cache/*/*/**") if s3.isfile(path)] == []  # SeaweedFS keeps empty folders
    on_threads = retrain()
    assert (on_threads.version, on_threads.trained) == (1, ["rural_clinic", "walk_in_clinic"])
    assert on_threads.targets == on_dask.targets


def test_a_check_that_trains_nothing_needs_no_cluster(service, first_check, s3, configure):
    configure(dask=free_address().replace("http", "tcp"))
    upload(s3, "rural_clinic/2.csv", HOSPITALS.tests["rural_clinic"].drop(columns=HOSPITALS.label))
    upload(s3, "walk_in_clinic/bad.csv", HOSPITALS.targets["walk_in_clinic"].assign(age="forty"))
    assert watch_inbox(return_state=True).name == CHECKED
    (rejected,) = status_of(service.home, "heart_disease").rejected
    assert rejected.file == "s3://dagan/inbox/walk_in_clinic/bad.csv"


def test_an_unreachable_scheduler_is_a_clear_error(first_check, configure, monkeypatch):
    monkeypatch.setattr("dagan.flows.execution.cluster._SECONDS_TO_CONNECT", 1)
    configure(dask=(address := free_address().replace("http", "tcp")))
    with pytest.raises(ServiceError, match=f"Dask at {address} cannot be used"):
        profile_targets(Workspace.open().settings())


def test_a_store_that_workers_do_not_share_is_a_clear_error(first_check, configure):
    configure(store="memory://cache")
    with pytest.raises(ServiceError, match="does not see the store, memory://cache"):
        profile_targets(Workspace.open().settings())


def test_workers_with_other_code_are_refused(first_check, monkeypatch):
    monkeypatch.setattr("dagan.flows.execution.cluster.code_digest", lambda *stages: "00000000")
    with pytest.raises(ServiceError, match="Install the same on both"):
        profile_targets(Workspace.open().settings())


@pytest.mark.parametrize("fault", ["AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"])
@pytest.mark.parametrize("command", ["run", "clean"])
def test_s3_that_refuses_or_is_down_is_never_taken_for_empty(first_check, s3, fault, command, monkeypatch, capsys):
    monkeypatch.setenv(fault, free_address())
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    monkeypatch.setattr(type(s3), "retries", 1)
    monkeypatch.setattr(type(s3), "cachable", False)
    with pytest.raises(SystemExit) as ending, exit_statuses():
        app([command])
    (message,) = capsys.readouterr().err.splitlines()
    assert ending.value.code == 1
    assert message.startswith("Error: S3 cannot be used")


def test_the_other_worker_takes_over_from_one_that_is_killed(first_check, s3, cluster):
    upload(s3, "specialist_clinic/1.csv", HOSPITALS.targets["specialist_clinic"])
    names = cluster.client.run(lambda dask_worker: dask_worker.name)
    with ThreadPoolExecutor() as thread:
        run = thread.submit(copy_context().run, retrain)
        busy = []
        while not (busy or run.done()):
            time.sleep(0.1)
            busy = [
                worker
                for worker, stack in cluster.client.call_stack().items()
                if "train_target_generators" in str(stack)
            ]
        cluster.workers[names[busy[0]]].kill()
        result = run.result()
    assert (result.version, len(result.targets)) == (2, 3)
    assert len(cluster.tasks_done()) == 1


def test_sigterm_stops_the_service_and_all_that_it_started(service):
    flush_to_server()
    family = psutil.Process(service.process.pid).children()
    service.process.send_signal(signal.SIGTERM)
    assert service.process.wait(60) == 0
    assert len(family) == 3
    assert not any(process.is_running() for process in family)
    assert not answers(f"{service.urls.prefect_url}/api/health")
