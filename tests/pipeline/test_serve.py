"""`dagan serve` as an operator meets it: real servers, real schedules, a real browser.

One service meets all the tests in turn, and the last one kills it. tests/scale stops one with SIGTERM.
"""

import json
import shutil
import subprocess
import sys
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil
import pytest
from mlflow import MlflowClient

from dagan.deployments.servers import supervised
from dagan.tasks.registry.client import connect
from dagan.tasks.registry.registry import Registry
from dagan.tasks.runtime.errors import ServiceError
from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.serving import USER, Serving, credentials, password, password_file

pytestmark = pytest.mark.slow

PATIENCE = 300
PREFECT_YAML = Path(__file__).parents[2] / "prefect.yaml"


@dataclass
class Service:
    process: subprocess.Popen
    folder: Path
    banner: list[str]

    def __post_init__(self):
        self.prefect, self.mlflow = (line.split()[1] for line in self.banner[:2])
        self.home = Home(self.folder / ".dagan")
        self.registry = Registry(self.home, "patients")
        self.api = httpx.Client(base_url=f"{self.prefect}/api", auth=(USER, password(self.home)), timeout=60)
        self.mlflow_login = {"MLFLOW_TRACKING_USERNAME": USER, "MLFLOW_TRACKING_PASSWORD": password(self.home)}

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def runs(self, *states):
        return self.post("/flow_runs/filter", flow_runs={"state": {"name": {"any_": states}}})

    def deployment(self, flow, name="patients"):
        wanted = {"flows": {"name": {"any_": [flow]}}, "deployments": {"name": {"any_": [name]}}}
        return self.post("/deployments/filter", **wanted)[0]

    def change_schedule(self, name="patients", **changes):
        deployment = self.deployment("watch-inbox", name)
        path = f"/deployments/{deployment['id']}/schedules/{deployment['schedules'][0]['id']}"
        self.api.patch(path, json=changes).raise_for_status()

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)


def drop(file, inbox):
    (inbox / "rural").mkdir(parents=True)
    shutil.copy(file, inbox / "rural")


@pytest.fixture(scope="module")
def service(files, bare_environment, tmp_path_factory, eventually):
    """Serving from an awkward path, on a slow schedule, after an event has brought in a first batch."""
    folder = tmp_path_factory.mktemp("service") / "a%20b c?d#é"
    folder.mkdir()
    (folder / "dagan.toml").write_text("[watch]\nsettle_seconds = 0.5\nevery_seconds = 3600")
    command = [sys.executable, "-m", "dagan.cli", "serve", "--source", files["source"], "--label", files.label]
    command += ["--inbox", "inbox", "--name", "patients", "--effort", "fast", "--config", "dagan.toml"]
    command += ["--port", "0", "--mlflow-port", "0"]
    with subprocess.Popen(command, cwd=folder, env=bare_environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            service = Service(process, folder, [process.stdout.readline() for _ in range(4)])
            drop(files["rural_clinic"], folder / "inbox")
            event = {"event": "dagan.batch.arrived", "resource": {"prefect.resource.id": "uploader"}}
            event |= {"id": str(uuid.uuid4()), "occurred": datetime.now(UTC).isoformat()}
            service.api.post("/events", json=[event]).raise_for_status()
            eventually(lambda: service.runs("Retrained"), PATIENCE)
            yield service
        finally:
            process.terminate()


def test_an_event_starts_a_check_whose_two_runs_link_to_each_other(service):
    assert service.registry.get_alias("champion") == 1
    (flow_run,) = service.runs("Retrained")
    assert flow_run["created_by"]["type"] == "AUTOMATION"
    mlflow_run = service.registry.client.get_run(service.registry.get(1).run_id)
    assert mlflow_run.data.tags["prefect.url"].startswith(service.prefect)
    assert flow_run["id"] in mlflow_run.data.tags["prefect.url"]
    (link,) = service.post("/artifacts/filter", artifacts={"key": {"any_": ["patients-mlflow-run"]}})
    assert f"{service.mlflow}/#/experiments/" in link["data"]
    assert mlflow_run.info.run_id in link["data"]


def test_the_servers_listen_on_loopback_and_refuse_other_sites_pages(service):
    listening = {c.laddr.ip for process in service.family() for c in process.net_connections() if c.status == "LISTEN"}
    assert listening == {"127.0.0.1"}
    answer = httpx.get(f"{service.prefect}/api/health", headers={"Origin": "https://example.org"})
    assert "access-control-allow-origin" not in answer.headers


def test_both_servers_ask_for_the_password_that_serve_points_to(service, tmp_path, monkeypatch):
    assert service.banner[2] == f"The user name is dagan, and the password is in {password_file(service.home)}\n"
    assert httpx.post(f"{service.prefect}/api/deployments/filter").status_code == 401
    assert httpx.get(f"{service.mlflow}/api/2.0/mlflow/registered-models/search").status_code == 401
    for name, value in (service.mlflow_login | {"MLFLOW_TRACKING_PASSWORD": "wrong"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", service.mlflow)
    with pytest.raises(ServiceError, match=f"MLflow at {service.mlflow} refused the credentials"):
        connect(Home(tmp_path))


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
        prompt = {"username": USER, "password": password(service.home), "origin": service.mlflow}
        browser = playwright.chromium.launch(executable_path=browser_path, args=[offline])
        page = browser.new_page(http_credentials=prompt)
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)

        page.goto(f"{service.prefect}/v2/deployments/deployment/{service.deployment('retrain')['id']}/run")
        page.get_by_placeholder("admin:pass").fill(credentials(service.home))
        page.get_by_role("button", name="Login").click()
        page.get_by_label("Run Name").fill("from-the-form")
        page.get_by_role("button", name="Add item").first.click()
        page.get_by_role("textbox", name="Name", exact=True).fill("walk-in")
        page.get_by_role("textbox", name="Path", exact=True).fill(files["walk_in_clinic"])
        with page.expect_response("**/create_flow_run") as submitted:
            page.get_by_role("button", name="Submit").click()
        assert submitted.value.ok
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
    subprocess.run([sys.executable, "-c", upload], env=user | service.mlflow_login, cwd=tmp_path, check=True)
    assert Registry(service.home, "own").load(1, lambda folder: (folder / "MLmodel").is_file())
    # A command on the home knows the password of the home's server.
    done = dagan("predict", files["test"], "--out", tmp_path / "out.csv", "--name", "own", cwd=service.folder, env=user)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_schedule_starts_checks_and_idle_ones_leave_no_trace(service, eventually):
    assert service.deployment("watch-inbox")["schedules"][0]["schedule"]["interval"] == 3600
    service.change_schedule(schedule={"interval": 8})
    idle = set()

    def some_are_gone():
        listed = {run["id"] for run in service.runs("Idle")}
        idle.update(listed)
        return listed < idle

    eventually(some_are_gone, PATIENCE)
    service.change_schedule(active=False)


def test_prefect_yaml_and_a_process_worker_turn_a_batch_into_a_champion(
    service, files, bare_environment, tmp_path, monkeypatch, eventually
):
    """To this other home, the service's two servers are servers of the user's own, which ask for a password."""
    shutil.copy(PREFECT_YAML, tmp_path)
    drop(files["rural_clinic"], tmp_path / "inbox")
    (tmp_path / "dagan.toml").write_text(
        f'source = "{files["source"]}"\nlabel = "{files.label}"\ninbox = "inbox"\ntraining.effort = "fast"\n'
        f'operations.store = "{service.home.root / "cache"}"',
        encoding="utf-8",
    )
    environment = bare_environment | service.mlflow_login
    environment |= {
        "PREFECT_API_URL": f"{service.prefect}/api",
        "PREFECT_API_AUTH_STRING": credentials(service.home),
        "PREFECT_WORKER_QUERY_SECONDS": "2",
        "MLFLOW_TRACKING_URI": service.mlflow,
        "DAGAN_CONFIG": str(tmp_path / "dagan.toml"),
        "PWD": str(tmp_path),
    }
    for arguments in (["work-pool", "create", "dagan", "--type", "process"], ["deploy", "--all"]):
        command = [sys.executable, "-m", "prefect", "--no-prompt", *arguments]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    service.change_schedule("dagan", active=False)
    service.post(f"/deployments/{service.deployment('watch-inbox', 'dagan')['id']}/create_flow_run")
    with supervised("worker", ["prefect", "worker", "start", "--pool", "dagan"], environment, bool, None):
        eventually(lambda: len(service.runs("Retrained")) == 2, PATIENCE)

    for name, value in service.mlflow_login.items():
        monkeypatch.setenv(name, value)
    champion = MlflowClient(service.mlflow, service.mlflow).get_model_version_by_alias(files.label, "champion")
    assert champion.version == "1"
    assert (tmp_path / ".dagan" / "reports").is_dir()
    assert not (tmp_path / ".dagan" / "mlflow.db").exists()


def test_the_password_is_in_its_file_alone_and_nothing_is_outside_the_home(service):
    secret = password(service.home)
    assert secret not in json.dumps([service.banner, *(process.cmdline() for process in service.family())])
    files = [file for file in service.home.root.rglob("*") if file.is_file()]
    assert [file for file in files if secret.encode() in file.read_bytes()] == [password_file(service.home)]
    assert service.home.root / "prefect" / "prefect.db" in files
    assert list(service.folder.parent.iterdir()) == [service.folder]
    assert {path.name for path in service.folder.iterdir()} == {".dagan", "dagan.toml", "inbox"}
    assert not any(path.stat().st_mode & 0o077 for path in (service.home.root, *service.home.root.iterdir()))


def test_nothing_outlives_a_killed_service(service, eventually):
    family = service.family()
    service.process.kill()
    eventually(lambda: not any(map(is_alive, family)))
    assert Serving.current(service.home) == Serving()


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
