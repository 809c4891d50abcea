"""Runs that are killed, race each other, or lose their disk or their MLflow server.

Each is the real command in a process of its own, forked from one that has the libraries loaded.
"""

import io
import json
import multiprocessing
import os
import pkgutil
import resource
import shutil
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import partial
from unittest import mock

import mlflow
import pytest
from filelock import ReadWriteLock
from sklearn.dummy import DummyClassifier

from dagan.cli import main
from dagan.deployments.servers import free_address, mlflow_server
from dagan.flows.execution.run_lock import RunInProgress
from dagan.tasks.cache.store import MANIFEST
from dagan.tasks.registry.client import tracking_uri
from dagan.tasks.runtime.serving import USER, password
from dagan_core.synthetic.simulation import simulate_hospitals

pytestmark = pytest.mark.slow

LIBRARIES = [
    __name__,
    "dagan.expectations.checking",
    "dagan.flows.retrain",
    "dagan.tasks.report.picture",
    "dagan_core.stages",
    "mlflow.pyfunc",
    "mlflow.sklearn",
    "mlflow.store.model_registry.sqlalchemy_store",
    "mlflow.store.tracking.sqlalchemy_store",
    "torch._dynamo",
]
STAGES = [
    *("read-source", "derive-suite", "check-batch", "join-batches", "train-target-generators", "fit-on-source"),
    *("profile-target", "augment-source", "retrain-for-site", "retrain-classifier", "evaluate-candidate"),
]
KILLED_IN = {"derive-suite", "join-batches", "fit-on-source", "profile-target", "evaluate-candidate"}


@dataclass(frozen=True)
class Moment:
    """Just before a function is called with some text among its arguments."""

    function: str
    text: str = ""

    def arm(self, mishap):
        owner, _, name = self.function.rpartition(".")
        owner = pkgutil.resolve_name(owner)
        original = getattr(owner, name)

        def intercepted(*arguments, **options):
            if any(self.text in str(argument) for argument in arguments):
                mishap()
            return original(*arguments, **options)

        setattr(owner, name, intercepted)


def starting(stage):
    return Moment("dagan.tasks.cache.store.Store.write", stage)


def finishing(stage):
    """The stage has written its files, and its entry is not yet whole."""
    return Moment("dagan.tasks.cache.store.write_manifest", f"/{stage}/")


def calling(method, text=""):
    return Moment(f"mlflow.MlflowClient.{method}", text)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_the_disk():
    """From here on the kernel refuses this process's writes to any file."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def _command(arguments, environment, moment, mishap, pipe):
    from prefect.context import refresh_global_settings_context

    os.environ.clear()
    os.environ.update(environment)
    refresh_global_settings_context()
    if moment:
        moment.arm(mishap)
    sys.argv = ["dagan", *arguments]
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            main()
        finally:
            pipe.send((out.getvalue(), err.getvalue()))


class Run:
    def __init__(self, arguments, moment=None, mishap=die):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(LIBRARIES)
        self.pipe, theirs = context.Pipe(duplex=False)
        self.process = context.Process(target=_command, args=(arguments, dict(os.environ), moment, mishap, theirs))
        self.process.daemon = True
        # The command sets this before it imports Prefect, which here is imported already.
        with mock.patch.dict(os.environ, PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL"):
            self.process.start()
        theirs.close()

    def ending(self):
        """The exit status, standard output and standard error."""
        assert self.pipe.poll(600), "the run hangs"
        try:
            printed = self.pipe.recv()
        except EOFError:
            printed = "", ""
        self.process.join(60)
        return self.process.exitcode, *printed

    def result(self):
        status, out, err = self.ending()
        assert status == 0, err
        return json.loads(out)


@pytest.fixture
def arguments(registry, files, hospitals, name, tmp_path):
    """Gives the model a poor champion, and makes the command that replaces it. Each seed has rows of its own."""
    # The champion is a user's own, which needs no run. It is sure of one class, so the gate's call is not close.
    poor = DummyClassifier(strategy="constant", constant="no")
    poor.fit(hospitals.source[["age"]], hospitals.source[files.label])
    mlflow.sklearn.save_model(poor, tmp_path / "poor", pip_requirements=[], serialization_format="cloudpickle")
    registry.client.create_registered_model(name)
    registry.client.create_model_version(name, str(tmp_path / "poor"))
    registry.set_alias("champion", 1)

    def command(seed):
        simulated = simulate_hospitals(300, seed)
        simulated.source.to_csv(tmp_path / "source.csv", index=False)
        simulated.targets["specialist_clinic"].to_csv(tmp_path / "clinic.csv", index=False)
        tables = [f"--source={tmp_path / 'source.csv'}", f"--target=clinic={tmp_path / 'clinic.csv'}"]
        return ["run", *tables, f"--label={files.label}", f"--name={name}", "--effort=fast", "--json"]

    return command


@pytest.fixture
def confirm_sound(home, registry, hospitals, monkeypatch):
    """Check what must hold after any mishap, and return the champion and all the versions."""

    def confirm():
        with monkeypatch.context() as patch:
            patch.setenv("MLFLOW_TRACKING_URI", tracking_uri(home))
            versions = registry.versions()
            assert len(mlflow.pyfunc.load_model(f"models:/{registry.name}@champion").predict(hospitals.source)) > 0
            for version in versions[1:]:
                model = mlflow.pyfunc.load_model(f"models:/{registry.name}/{version.version}")
                assert model.predict(hospitals.source.head(3)).proba_yes.between(0, 1).all()
        assert all(version.key and version.outcome and version.reason and version.run_id for version in versions[1:])
        for lock in (home.lock("run", registry.name), registry.lock(), home.lock("mlflow")):
            with lock.acquire(blocking=False):
                pass
        with ReadWriteLock(home.root / "locks" / "cache.lock").write_lock(blocking=False):
            pass
        return registry.get_alias("champion"), [version.version for version in versions]

    return confirm


def entries(home):
    """When each whole entry of the cache was written."""
    return {
        manifest.parent: manifest.stat().st_mtime_ns for manifest in (home.root / "cache").glob(f"*/*/{MANIFEST}.json")
    }


def statuses(registry):
    """Of the model's MLflow runs."""
    experiment = registry.client.get_experiment_by_name(f"dagan/{registry.name}").experiment_id
    return {run.info.status for run in registry.client.search_runs([experiment])}


def make_due(home, moment, earlier):
    """Stages that run side by side end in any order, so the moment's own may have finished early. Undo that."""
    for entry in entries(home).keys() - earlier.keys():
        if entry.parent.name == moment.text.strip("/"):
            shutil.rmtree(entry)


def test_a_run_that_is_killed_or_fills_the_disk_loses_nothing(home, registry, arguments, confirm_sound, prefect_api):
    """Each run takes up where the last one ended. After each mishap come the champion and the versions.

    All stages store their results by the same code, so each meets one of the two mishaps.
    """
    mishaps = [
        *((finishing(s), die, (1, [1])) if s in KILLED_IN else (starting(s), fill_the_disk, (1, [1])) for s in STAGES),
        (Moment("dagan.tasks.register._add"), fill_the_disk, (1, [1])),
        (calling("log_model_artifacts"), fill_the_disk, (1, [1])),
        (calling("finalize_logged_model"), die, (1, [1])),
        (calling("create_model_version"), fill_the_disk, (1, [1])),
        (calling("set_model_version_tag", "dagan.replaced"), die, (1, [1, 2])),
        (calling("set_registered_model_alias"), die, (1, [1, 2])),
        (Moment("dagan.tasks.registry.promotion.emit"), die, (2, [1, 2])),
        (calling("log_text", "report.html"), die, (2, [1, 2])),
        (Moment("dagan.tasks.runtime.records.Record.erase"), die, (2, [1, 2])),
    ]
    command, killed, earlier = arguments(12), [], entries(home)
    for moment, mishap, expected in mishaps:
        make_due(home, moment, earlier)
        finished = entries(home)
        status, out, err = Run(command, moment, mishap).ending()
        if mishap is die:
            assert status == -signal.SIGKILL, (moment, err)
            killed.append(RunInProgress.read(home.records(registry.name)).flow_run)
        else:
            assert (status, out, len(err.splitlines()), "disk" in err) == (1, "", 1, True), (moment, err)
        assert confirm_sound() == expected, moment
        assert finished.items() <= entries(home).items(), f"a stage ran twice before {moment}"

    finished, result = entries(home), Run(command).result()
    assert (result["version"], result["promoted"], result["trained"]) == (2, True, [])
    assert confirm_sound() == (2, [1, 2])
    assert finished.items() <= entries(home).items()
    assert registry.get(2).replaced == 1

    flow_runs = prefect_api("/flow_runs/filter", flow_runs={"id": {"any_": [str(run) for run in killed if run]}})
    assert {run["state_type"] for run in flow_runs} == {"CRASHED"}
    assert statuses(registry) - {"FAILED"} == {"FINISHED", "KILLED"}


def test_two_runs_at_once_train_once_and_give_one_version(arguments, confirm_sound):
    command = arguments(13)
    results = [run.result() for run in [Run(command), Run(command)]]
    assert sorted((each["version"], each["repeated"], each["trained"]) for each in results) == [
        (2, False, ["clinic"]),
        (2, True, []),
    ]
    assert confirm_sound() == (2, [1, 2])


def test_a_run_does_not_start_on_a_full_disk_but_cleaning_does(command, files, tmp_path, monkeypatch):
    monkeypatch.setenv("DAGAN_HOME", str(tmp_path))
    monkeypatch.setattr(shutil, "disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=0))
    done = command("run", *files.options())
    assert done.returncode == 1
    assert f"The disk that holds {tmp_path} is full" in done.stderr
    assert command("clean").returncode == 0


def test_losing_the_mlflow_server_mid_run_gives_a_clear_error_and_loses_nothing(
    home, registry, arguments, confirm_sound, monkeypatch
):
    command, url = arguments(12), free_address()
    # The second run goes to the database itself, and cannot use an experiment whose files only the server can reach.
    registry.client.create_experiment(f"dagan/{registry.name}", home.folder("mlartifacts", registry.name).as_uri())
    with mlflow_server(home, url) as server, monkeypatch.context() as patch:
        server.wait()
        patch.setenv("MLFLOW_TRACKING_URI", url)
        patch.setenv("MLFLOW_TRACKING_USERNAME", USER)
        patch.setenv("MLFLOW_TRACKING_PASSWORD", password(home))
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
        stop_server = partial(os.killpg, server.process.pid, signal.SIGKILL)
        status, _, err = Run(command, calling("create_model_version"), stop_server).ending()
    assert (status, len(err.splitlines())) == (1, 1), err
    assert err.startswith(f"Error: MLflow at {url} failed")
    assert confirm_sound() == (1, [1])
    assert Run(command).result()["trained"] == []
    assert confirm_sound() == (2, [1, 2])
    assert "RUNNING" not in statuses(registry)


@pytest.fixture
def own_cache(home, first_run, config, tmp_path):
    """A copy of the cache, to damage or empty."""
    shutil.copytree(home.root / "cache", tmp_path / "cache")
    config('[operations]\nstore = "cache"')
    return tmp_path / "cache"


def test_a_cache_in_which_every_entry_is_corrupt_is_computed_again(retrain, files, first_run, own_cache):
    for entry in own_cache.glob("*/*"):
        largest = max((file for file in entry.rglob("*") if file.is_file()), key=lambda file: file.stat().st_size)
        largest.write_bytes(largest.read_bytes()[::-1])
    again = retrain(files.settings("first"))
    assert (again.version, again.repeated, again.trained) == (1, True, ["rural"])
    assert again.targets == first_run.targets


def test_after_cleaning_the_champion_still_scores(command, files, own_cache, tmp_path):
    cleaned = json.loads(command("clean", "--json").stdout)
    assert cleaned["removed"] > 10
    assert cleaned["kept"] == 0
    assert not list(own_cache.glob("*/*"))
    assert command("predict", files["test"], "--out", tmp_path / "scored.csv", "--name", "first").returncode == 0
