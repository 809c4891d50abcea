"""A home that a release made opens, answers as it did, and goes on. `formats/record_home.py` makes the archives."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from dagan.tasks.registry.registry import Registry
from dagan.tasks.runtime.home import Home
from dagan_core import Imputer
from dagan_core.tables import read_table

ARCHIVES = sorted((Path(__file__).parents[1] / "formats" / "homes").glob("*.zip"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda archive: archive.stem)
def released(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(request.param, folder)
    return folder


@pytest.mark.parametrize("model", ["built-in", "own"])
def test_its_champions_predict_the_same(command, released, model, tmp_path):
    assert "released_models" not in sys.modules
    out = tmp_path / "out.csv"
    done = command("predict", released / "rows.csv", "--out", out, "--name", model, "--home", released / "home")
    assert done.returncode == 0, done.stderr
    pd.testing.assert_frame_equal(pd.read_csv(out), pd.read_csv(released / f"{model}.csv"), atol=1e-6)


def test_its_imputer_fills_the_same(home, released):
    from mlflow import pyfunc

    registry, rows = Registry(Home(released / "home"), "imputer"), read_table(released / "rows.csv")
    saved = registry.load(1, lambda folder: Imputer.load(folder / "data" / "imputer"))
    served = registry.load(1, lambda folder: pyfunc.load_model(str(folder)))
    expected = pd.read_csv(released / "imputer.csv")
    for filled in (saved.transform(rows), served.predict(rows)):
        assert filled["glucose"].astype(float).tolist() == expected["glucose"].tolist()
        assert filled["ecg"].tolist() == expected["ecg"].tolist()


@pytest.mark.slow
def test_a_run_goes_on_in_it_and_stores_its_version_there(command, released, files, tmp_path):
    (released / "inbox" / "walk-in").mkdir()
    shutil.copy(files["walk_in_clinic"], released / "inbox" / "walk-in")
    (tmp_path / "dagan.toml").write_text("watch.settle_seconds = 0")
    place = ["--name", "built-in", "--home", released / "home", "--config", tmp_path / "dagan.toml", "--json"]
    tables = ["--source", released / "source.csv", "--label", files.label, "--inbox", released / "inbox"]
    done = command("run", *tables, "--effort", "fast", *place)
    assert done.returncode == 0, done.stderr
    assert (json.loads(done.stdout)["version"], list(json.loads(done.stdout)["targets"])) == (2, ["rural", "walk-in"])
    versions = json.loads(command("status", *place).stdout)["versions"]
    assert [(each["version"], each["compared_with"]) for each in versions] == [(1, None), (2, 1)]
    assert len(list((released / "home" / "mlartifacts" / "built-in" / "models").iterdir())) == 2
