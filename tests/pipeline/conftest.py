"""One real Prefect server and one home, with its real MLflow store, for all the pipeline's tests.

Tests keep apart by model name. They share the cache, so one that must see training uses rows of its own.
"""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from dagan.cli import app
from dagan.cli.failures import exit_statuses
from dagan.deployments.servers import free_address, prefect_server
from dagan.deployments.session import flush_to_server, use_own_server
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.registry.registry import Registry
from dagan.tasks.runtime.home import Home, slug
from dagan.tasks.runtime.serving import USER, password
from dagan_core.synthetic.simulation import simulate_hospitals

ROWS = 400


@pytest.fixture(scope="session")
def bare_environment(tmp_path_factory):
    """The environment of a user who has configured nothing, not even a profile of Prefect's."""
    bare = {name: value for name, value in os.environ.items() if not name.startswith(("PREFECT", "MLFLOW", "DAGAN"))}
    return bare | {"PREFECT_HOME": str(tmp_path_factory.mktemp("prefect"))}


@pytest.fixture(scope="session")
def home(tmp_path_factory, bare_environment):
    home, url, before = Home(tmp_path_factory.mktemp("home")), free_address(), dict(os.environ)
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "DAGAN_CONFIG"):
        os.environ.pop(name, None)
    os.environ["DAGAN_HOME"] = str(home.root)
    os.environ["PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL"] = "0.2"
    use_own_server(home, url)
    with prefect_server(home, url, temporary=True) as server:
        from prefect.context import refresh_global_settings_context

        server.wait()
        yield home
        flush_to_server()
    os.environ.clear()
    os.environ.update(before)
    refresh_global_settings_context()


@pytest.fixture(scope="session")
def hospitals():
    return simulate_hospitals(ROWS, seed=0)


@dataclass(frozen=True)
class Files:
    """The simulated tables as CSV files."""

    folder: Path
    label: str

    def __getitem__(self, name):
        return str(self.folder / f"{name}.csv")

    def settings(self, name, targets=None, **changes):
        targets = {"rural": self["rural_clinic"]} if targets is None else targets
        values = {"source": self["source"], "label": self.label, "name": name, "training": {"effort": "fast"}}
        return RunSettings.model_validate(values | {"targets": {n: str(p) for n, p in targets.items()}} | changes)

    def options(self):
        source = ["--source", self["source"], "--label", self.label]
        return [*source, "--target", f"rural={self['rural_clinic']}", "--effort", "fast"]


@pytest.fixture(scope="session")
def files(hospitals, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    for name, table in {
        "source": hospitals.source,
        **hospitals.targets,
        "test": hospitals.tests["rural_clinic"],
    }.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return Files(folder, hospitals.label)


@pytest.fixture(scope="session")
def retrain(home):
    from dagan.flows.retrain import retrain

    return retrain


@pytest.fixture(scope="session")
def first_run(retrain, files):
    """The model `first`, which no test changes."""
    return retrain(files.settings("first"))


@pytest.fixture
def name(request):
    """A model name of this test's own."""
    return slug(request.node.name)


@pytest.fixture
def registry(home, name):
    return Registry(home, name)


@pytest.fixture
def config(tmp_path, monkeypatch):
    def write(text):
        (tmp_path / "dagan.toml").write_text(text)
        monkeypatch.setenv("DAGAN_CONFIG", str(tmp_path / "dagan.toml"))

    return write


@pytest.fixture(scope="session")
def dagan():
    """Run the command in a process of its own. It uses the shared home and server unless given another `env`."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "dagan.cli", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture
def command(home, capsys):
    """Run the command in this process, which has the libraries loaded already."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ending, exit_statuses():
            app([*map(str, arguments)])
        return subprocess.CompletedProcess(arguments, ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def eventually():
    def wait(find, seconds=60):
        deadline = time.monotonic() + seconds
        while not (found := find()):
            assert time.monotonic() < deadline, f"nothing came of {find} in {seconds} s"
            time.sleep(0.2)
        return found

    return wait


@pytest.fixture(scope="session")
def prefect_api(home):
    """POST to the shared server, once it has been sent all that is waiting."""
    import httpx

    def post(path, **body):
        flush_to_server()
        url, login = os.environ["PREFECT_API_URL"] + path, (USER, password(home))
        return httpx.post(url, json=body, auth=login, timeout=60).raise_for_status().json()

    return post


@pytest.fixture
def events(prefect_api, name):
    """The payloads of the test's model's events of one kind, oldest first."""

    def read(event):
        wanted = {"event": {"name": [f"dagan.{event}"]}, "resource": {"id": [f"dagan.model.{name}"]}}
        return [event["payload"] for event in prefect_api("/events/filter", filter=wanted | {"order": "ASC"})["events"]]

    return read
