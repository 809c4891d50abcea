"""The package as pip installs it, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree as it stands."""
    folder = tmp_path_factory.mktemp("repository") / "dagan"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__"))
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "core.hooksPath="]
    for arguments in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "-m", "Snapshot"]):
        subprocess.run([*git, *arguments], check=True)
    return folder


def contents(folder):
    return {file.relative_to(folder) for file in folder.rglob("*.*") if file.suffix != ".pyc"}


def test_an_installed_copy_runs_from_a_folder_with_flows_of_its_own(repository, files, bare_environment, tmp_path):
    """pip builds a wheel from the repository, and installs that."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    python = tmp_path / "venv" / "bin" / "python"
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, f"git+{repository.as_uri()}"], env=bare_environment | {"PYTHONPATH": ""}, check=True)
    for name in ("cli", "deployments", "expectations", "flows", "tasks", "dagan_core"):
        installed = packages / name if name == "dagan_core" else packages / "dagan" / name
        assert contents(installed) == contents(repository / name)
    assert not {"tasks", "flows", "cli", "tests"} & {path.name for path in packages.iterdir()}
    # The dependencies are borrowed. Their folder's own .pth files, which lead to the checkout, are not read.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    work = tmp_path / "work"
    for name in ("flows", "tasks"):
        (work / name).mkdir(parents=True)
        (work / name / "__init__.py").write_text("raise ImportError('the user has a package of this name')")
    where = {"cwd": work, "env": bare_environment | {"PYTHONPATH": ""}, "text": True}
    located = subprocess.check_output([python, "-c", "import dagan.tasks; print(dagan.tasks.__file__)"], **where)
    assert located.startswith(os.fspath(packages))
    result = json.loads(
        subprocess.check_output([python.with_name("dagan"), "run", *files.options(), "--json"], **where)
    )
    assert (result["version"], result["promoted"]) == (1, True)
