"""Make a whole home with the documented commands, from simulated rows, and keep the answers that it gave.

    python tests/formats/record_home.py NAME

writes homes/NAME.zip beside this file, with the installed `dagan`. Never remake the archive of a release.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from dagan_core import simulate_hospitals

OWN_ESTIMATOR = """
from sklearn.ensemble import HistGradientBoostingClassifier


class Shallow(HistGradientBoostingClassifier):
    pass
"""


def record(folder):
    def dagan(*arguments):
        path = os.pathsep.join(filter(None, [str(folder / "code"), os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-m", "dagan.cli", *arguments, "--home", "home"]
        subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": path}, check=True)

    hospitals = simulate_hospitals(400, seed=0)
    for name in ("inbox/rural", "code"):
        (folder / name).mkdir(parents=True)
    hospitals.source.to_csv(folder / "source.csv", index=False)
    hospitals.targets["rural_clinic"].to_csv(folder / "inbox/rural/1.csv", index=False)
    hospitals.tests["rural_clinic"].head(20).to_csv(folder / "rows.csv", index=False)
    (folder / "code/released_models.py").write_text(OWN_ESTIMATOR)
    (folder / "own.toml").write_text('[estimator]\nfactory = "released_models.Shallow"\nparameters = {max_iter = 5}')

    run = ["run", "--source", "source.csv", "--label", hospitals.label, "--inbox", "inbox", "--effort", "fast"]
    for name, options in {"built-in": [], "own": ["--config", "own.toml"]}.items():
        dagan(*run, "--name", name, *options)
        dagan("predict", "rows.csv", "--out", f"{name}.csv", "--name", name)
    fill = ["--train", "source.csv", "--column", "glucose", "--column", "ecg", "--effort", "fast"]
    dagan("impute", "rows.csv", "--out", "imputer.csv", "--name", "imputer", *fill)
    # Only the version is left to hold the estimator's code. Prefect's database has its own migrations.
    for unwanted in [folder / "code", folder / "home/prefect", folder / "home/logs", *folder.rglob("__pycache__")]:
        shutil.rmtree(unwanted, ignore_errors=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        record(Path(scratch))
        shutil.make_archive(str(Path(__file__).with_name("homes") / sys.argv[1]), "zip", scratch)
