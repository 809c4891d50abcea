"""`dagan serve` as an operator meets it: real servers, real schedules, a real browser."""

import json
import shutil
import signal
import subprocess
import sys
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil
import pytest

from dagan.deployments.servers import answers
from dagan.tasks.registry.registry import Registry
from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.serving import Serving

pytestmark = pytest.mark.slow

PATIENCE = 300


@dataclass
class Service:
    process: subprocess.Popen
    folder: Path
    prefect: str
    mlflow: str

    def post(self, path, **body):
        return httpx.post(f"{self.prefect}/api{path}", json=body, timeout=60).raise_for_status().json()

    def runs(self, *states):
        return self.post("/flow_runs/filter", flow_runs={"state": {"name": {"any_": states}}})

    def deployment(self, flow):
        return self.post("/deployments/filter", flows={"name": {"any_": [flow]}})[0]

    def drop(self, file, path):
        (self.folder / "inbox" / path).parent.mkdir(exist_ok=True)
        shutil.copy(file, self.folder / "inbox" / path)

    @property
    def registry(self):
        return Registry(Home(self.folder / ".dagan"), "patients")


@pytest.fixture(scope="module")
def start(files, bare_environment):
    started = []

    def start(folder, watch):
        (folder / "dagan.toml").write_text(f"[watch]\nsettle_seconds = 0.5\n{watch}")
        command = [sys.executable, "-m", "dagan.cli", "serve", "--source", files["source"], "--label", files.label]
        command += ["--inbox", "inbox", "--name", "patients", "--effort", "fast", "--config", "dagan.toml"]
        command += ["--port", "0", "--mlflow-port", "0"]
        process = subprocess.Popen(command, cwd=folder, env=bare_environment, stdout=subprocess.PIPE, text=True)
        started.append(process)
        return Service(process, folder, *(process.stdout.readline().split()[1] for _ in range(2)))

    yield start
    for process in started:
        process.terminate()
        process.communicate()


@pytest.fixture(scope="module")
def service(start, files, tmp_path_factory, eventually):
    """Serving with a schedule that does not come round, after an event has brought in a first batch."""
    service = start(tmp_path_factory.mktemp("service"), 'cron = "0 0 29 2 *"')
    service.drop(files["rural_clinic"], "rural/1.csv")
    event = {"event": "dagan.batch.arrived", "resource": {"prefect.resource.id": "uploader"}}
    event |= {"id": str(uuid.uuid4()), "occurred": datetime.now(UTC).isoformat()}
    httpx.post(f"{service.prefect}/api/events", json=[event]).raise_for_status()
    eventually(lambda: service.runs("Retrained"), PATIENCE)
    return service


def test_an_event_starts_a_check_whose_two_runs_link_to_each_other(service):
    assert service.registry.get_alias("champion") == 1
    (flow_run,) = service.runs("Retrained")
    mlflow_run = service.registry.client.get_run(service.registry.get(1).run_id)
    assert mlflow_run.data.tags["prefect.url"].startswith(service.prefect)
    assert flow_run["id"] in mlflow_run.data.tags["prefect.url"]
    (link,) = service.post("/artifacts/filter", artifacts={"key": {"any_": ["patients-mlflow-run"]}})
    assert f"{service.mlflow}/#/experiments/" in link["data"]
    assert mlflow_run.info.run_id in link["data"]


def test_the_servers_listen_on_loopback_and_refuse_other_sites_pages(service):
    family = psutil.Process(service.process.pid).children(recursive=True)
    listening = {c.laddr.ip for process in family for c in process.net_connections() if c.status == "LISTEN"}
    assert listening == {"127.0.0.1"}
    answer = httpx.get(f"{service.prefect}/api/health", headers={"Origin": "https://example.org"})
    assert "access-control-allow-origin" not in answer.headers


def test_other_commands_on_the_home_use_its_servers(service, dagan, files, bare_environment):
    where = {"cwd": service.folder, "env": bare_environment}
    assert dagan("validate", *files.options(), **where).returncode == 0
    assert service.post("/flow_runs/filter", flows={"name": {"any_": ["validate"]}})
    assert json.loads(dagan("status", "--name", "patients", "--json", **where).stdout)["prefect_url"] == service.prefect
    second = dagan("serve", *files.options(), "--inbox", "inbox", **where)
    assert (second.returncode, "already running" in second.stderr) == (1, True)


def test_a_run_started_from_the_form_in_a_browser_ends_as_a_version_in_mlflow(service, files, eventually):
    browser_path = shutil.which("chromium")
    if not browser_path:
        pytest.skip("chromium is not installed")
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        page = playwright.chromium.launch(executable_path=browser_path, args=[offline]).new_page()
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)

        page.goto(f"{service.prefect}/v2/deployments/deployment/{service.deployment('retrain')['id']}/run")
        page.get_by_label("Run Name").fill("from-the-form")
        page.get_by_role("button", name="Add item").first.click()
        page.get_by_role("textbox", name="Name", exact=True).fill("walk-in")
        page.get_by_role("textbox", name="Path", exact=True).fill(files["walk_in_clinic"])
        with page.expect_response("**/create_flow_run"):
            page.get_by_role("button", name="Submit").click()
        (run,) = eventually(
            lambda: [run for run in service.runs("Completed") if run["name"] == "from-the-form"], PATIENCE
        )

        page.goto(f"{service.prefect}/v2/runs/flow-run/{run['id']}")
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("patients-summary").first.click()
        expect(page.get_by_role("cell", name="walk-in")).to_be_visible()
        assert page.get_by_role("img", name="Missing cells").first.evaluate("image => image.naturalWidth") > 0

        page.goto(page.get_by_role("link", name="MLflow run").get_attribute("href"))
        page.goto(page.get_by_role("link", name="The Prefect run").get_attribute("href"))
        expect(page.get_by_text("from-the-form").first).to_be_visible()
        page.goto(f"{service.mlflow}/#/models/patients/versions/2")
        expect(page.get_by_text("adapted to rural, walk-in")).to_be_visible()
        expect(page.get_by_text("dagan.reason")).to_be_visible()


def test_a_model_that_a_user_uploads_through_the_server_can_be_champion(
    service, dagan, files, bare_environment, tmp_path
):
    upload = (
        "import mlflow, pandas; from sklearn.linear_model import LogisticRegression;"
        f"rows = pandas.read_csv({files['source']!r}); mlflow.set_experiment('own');"
        f"model = LogisticRegression().fit(rows[['age']], rows[{files.label!r}]);"
        "mlflow.sklearn.log_model(model, name='own', registered_model_name='own', pip_requirements=[]);"
        "mlflow.MlflowClient().set_registered_model_alias('own', 'champion', '1')"
    )
    user = bare_environment | {"MLFLOW_TRACKING_URI": service.mlflow, "MLFLOW_DISABLE_TELEMETRY": "true"}
    subprocess.run([sys.executable, "-c", upload], env=user, cwd=tmp_path, check=True)
    done = dagan(
        "predict",
        files["test"],
        "--out",
        tmp_path / "out.csv",
        "--name",
        "own",
        cwd=service.folder,
        env=bare_environment,
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_nothing_outlives_a_killed_service(service, eventually):
    family = psutil.Process(service.process.pid).children(recursive=True)
    service.process.kill()
    eventually(lambda: not any(map(is_alive, family)))
    assert Serving.current(Home(service.folder / ".dagan")) == Serving()


def test_a_dropped_file_becomes_champion_and_idle_checks_leave_no_trace(start, files, tmp_path, eventually):
    service = start(tmp_path, "every_seconds = 12")
    idle = set()
    eventually(lambda: idle.update(run["id"] for run in service.runs("Idle")) or len(idle) >= 4, PATIENCE)
    assert len(service.runs("Idle")) < len(idle)

    service.drop(files["rural_clinic"], "rural/1.csv")
    assert eventually(lambda: service.registry.get_alias("champion"), PATIENCE) == 1

    family = psutil.Process(service.process.pid).children(recursive=True)
    service.process.send_signal(signal.SIGTERM)
    assert service.process.wait(60) == 0
    eventually(lambda: not any(map(is_alive, family)))
    assert not answers(f"{service.prefect}/api/health")


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
