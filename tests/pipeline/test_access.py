"""Who may read a home, and where it may lie."""

import grp
import json
import os
import re
import shutil
import stat
import subprocess
from pathlib import Path

import httpx
import mlflow
import pytest

from dagan.tasks.cache.eviction import using_cache
from dagan.tasks.cache.store import Store
from dagan.tasks.config.file import Config, Operations
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.registry.client import tracking_uri
from dagan.tasks.runtime.digests import digest_of
from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.serving import password, password_file
from dagan_core.scoring.errors import InputError

TESTS = Path(__file__).parents[1]
RELEASED = sorted((TESTS / "formats" / "homes").glob("*.zip"))[0]
# Root may give files to any group.
GROUP = grp.getgrgid(1 if os.geteuid() == 0 else os.getegid())


def mode(path):
    return stat.S_IMODE(path.stat().st_mode) & 0o777


def open_to_others(top):
    return {path.relative_to(top).as_posix() for path in (top, *top.rglob("*")) if mode(path) & 0o077}


@pytest.fixture
def no_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.fixture
def released(tmp_path, no_umask):
    """A home of the first release, open to everyone."""
    shutil.unpack_archive(RELEASED, tmp_path)
    return tmp_path / "home"


def store_rows(workspace):
    with using_cache(workspace):
        Store(workspace.store_url).write("stage", digest_of("a"), lambda folder: (folder / "rows").touch())


def test_a_run_leaves_nothing_open_in_the_home_but_its_output_as_the_umask_has_it(
    command, home, files, first_run, name, no_umask, tmp_path
):
    assert command("run", *files.options(), "--name", name).returncode == 0
    assert command("predict", files["test"], "--out", tmp_path / "out.csv", "--name", name).returncode == 0
    assert open_to_others(home.root) == set()
    assert mode(tmp_path / "out.csv") == 0o666


def test_any_command_closes_a_released_home(command, released):
    assert len(open_to_others(released)) > 100
    assert command("status", "--home", released, "--name", "built-in").returncode == 0
    assert open_to_others(released) == set()


def test_a_group_is_given_the_registry_and_the_models_until_that_is_taken_back(released):
    password(Home(released))
    Home(released, GROUP.gr_name).prepare()
    Home(released).prepare()
    shared = open_to_others(released)
    models = {path.relative_to(released).as_posix() for path in released.glob("mlartifacts/*/models/**/*")}
    above = {f"mlartifacts/{model}{folder}" for model in ("built-in", "imputer", "own") for folder in ("", "/models")}
    assert shared == {".", "mlflow.db", "mlartifacts", *above, *models}
    assert {mode(released / path) for path in shared} == {0o640, 0o750}
    assert {(released / path).stat().st_gid for path in shared} == {GROUP.gr_gid}

    Home(released, "").prepare()
    assert open_to_others(released) == set()


def test_a_mistyped_group_is_refused(command, config, released):
    config('operations.share_with = "no such group"')
    done = command("status", "--home", released, "--name", "built-in")
    assert (done.returncode, 'there is no group "no such group"' in done.stderr) == (2, True)


def test_the_users_own_files_in_a_home_keep_their_permissions(tmp_path, no_umask):
    root = tmp_path / "project"
    (root / "inbox").mkdir(parents=True)
    (root / ".gitignore").write_text("theirs")
    (tmp_path / "linked.csv").touch()
    (Home(root).folder("reports") / "link").symlink_to(tmp_path / "linked.csv")
    store_rows(Workspace(Home(root), Config()))
    password(Home(root))
    assert open_to_others(root) == {".", "inbox", ".gitignore", "reports/link"}
    assert (root / ".gitignore").read_text() == "theirs"


def test_a_folder_whose_own_models_would_be_taken_over_is_refused(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "train.py").touch()
    with pytest.raises(InputError, match="it holds your own models"):
        Home(tmp_path).prepare()
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("theirs", [False, True])
def test_a_store_outside_the_home_is_closed_but_for_the_users_own_files(released, theirs, tmp_path):
    store = (released / "cache").rename(tmp_path / "store")
    if theirs:
        (store / "source.csv").touch()
    stages = {path.name for path in store.iterdir()}
    store_rows(Workspace(Home(released), Config(operations=Operations(store=str(store)))))
    assert open_to_others(store) == ({".", *stages} if theirs else set())


def test_each_home_has_a_password_of_its_own_which_the_user_may_replace(tmp_path, no_umask):
    first, second = Home(tmp_path / "first"), Home(tmp_path / "second")
    assert password(first) == password(first) != password(second)
    assert mode(password_file(first)) == 0o600
    password_file(first).write_text("chosen\n")
    assert password(first) == "chosen"
    password_file(first).write_text("")
    assert len(password(first)) == 32


def test_the_temporary_server_asks_for_the_password(home, prefect_api):
    assert httpx.post(f"{os.environ['PREFECT_API_URL']}/flow_runs/count").status_code == 401
    assert prefect_api("/flow_runs/count") >= 0


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="sqlite3 is not installed")
def test_the_documented_backup_is_restored_under_any_path(
    command, home, files, first_run, hospitals, tmp_path, monkeypatch
):
    page = (TESTS.parent / "docs" / "operations.md").read_text(encoding="utf-8")
    back_up, restore = re.findall(r"```sh\n(.*?)```", page.split("## Backup")[1], re.DOTALL)[:2]
    restored = tmp_path / "homes" / "a%20b c?d#é [1]"
    restored.parent.mkdir()
    for commands, folder in ((back_up, home.root), (restore, restored)):
        # The test runs the restore's last line itself, in this process.
        script = "dagan() { :; }\n" + commands
        places = {"DAGAN_HOME": str(folder), "BACKUP": str(tmp_path / "back up")}
        subprocess.run(["sh", "-ec", script], env=os.environ | places, cwd=tmp_path, check=True)
    assert mode(tmp_path / "back up") == 0o700
    assert (restored / "prefect" / "prefect.db").is_file()

    monkeypatch.setenv("DAGAN_HOME", str(restored))
    assert json.loads(command("status", "--name", "first", "--json").stdout)["champion"] == 1
    original = set(home.root.glob("mlartifacts/**/*"))
    monkeypatch.setattr(Workspace, "store_url", str(home.root / "cache"))
    done = command("run", *files.options(), "--name", "restored")
    assert done.returncode == 0, done.stderr
    assert command("predict", files["test"], "--out", tmp_path / "out.csv", "--name", "restored").returncode == 0
    assert set(home.root.glob("mlartifacts/**/*")) == original
    assert list(restored.parent.iterdir()) == [restored]

    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(Home(restored)))
    for model in ("first", "restored"):
        uri = mlflow.MlflowClient().get_model_version_download_uri(model, "1")
        assert uri.startswith(restored.as_uri())
        (tmp_path / model).mkdir()
        loaded = mlflow.pyfunc.load_model(f"models:/{model}@champion", dst_path=tmp_path / model)
        assert len(loaded.predict(hospitals.source.head(3))) == 3
