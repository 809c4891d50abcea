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


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_from_a_folder_with_flows_of_its_own(
    origin, repository, files, bare_environment, tmp_path
):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    python = tmp_path / "venv" / "bin" / "python"
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    if origin == "wheel":
        subprocess.run([python, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, repository], check=True)
    package = next(tmp_path.glob("*.whl")) if origin == "wheel" else f"git+{repository.as_uri()}"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-deps", package], check=True)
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
