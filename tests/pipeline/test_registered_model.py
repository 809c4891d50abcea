import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import mlflow.pyfunc
import pandas as pd
import pytest

from dagan.deployments.servers import answers, free_address, supervised
from dagan.tasks.registry import packaging
from dagan.tasks.registry.registry import Registry
from dagan_core.scoring.model import Model

# The consumer has MLflow and the model's requirements, and none of these.
CONSUMER = """
import sys
sys.modules.update(dict.fromkeys(["torch", "dagan", "dagan_core", "prefect", "great_expectations", "sklearn"]))
import mlflow, pandas
print(mlflow.pyfunc.load_model("models:/first@champion").predict(pandas.read_csv(sys.argv[1])).to_json(double_precision=15))
"""


@pytest.fixture(scope="module")
def saved(home, first_run, tmp_path_factory):
    return Registry(home, "first").load(
        1, lambda folder: shutil.copytree(folder, tmp_path_factory.mktemp("v") / "model")
    )


@pytest.fixture(scope="module")
def served(saved):
    return mlflow.pyfunc.load_model(str(saved))


@pytest.fixture(scope="module")
def rows(files):
    return pd.read_csv(files["test"]).drop(columns=files.label)


@pytest.fixture
def consumer_environment(home):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{home.root / 'mlflow.db'}", "PATH": path}


@pytest.mark.slow
def test_the_champion_loads_without_torch_or_dagan(served, rows, files, consumer_environment, tmp_path):
    answer = subprocess.check_output(
        [sys.executable, "-c", CONSUMER, files["test"]], env=consumer_environment, cwd=tmp_path
    )
    scores = pd.DataFrame(json.loads(answer.splitlines()[-1])).reset_index(drop=True)
    pd.testing.assert_frame_equal(scores, served.predict(rows), check_dtype=False)


def test_a_version_needs_only_numpy_pandas_and_lightgbm_and_holds_no_pickle(saved):
    needs = {line.partition("==")[0] for line in (saved / "requirements.txt").read_text().splitlines()}
    assert needs == {"mlflow", "numpy", "pandas", "lightgbm"}
    assert not [file for file in saved.rglob("*") if file.suffix in (".pkl", ".pickle", ".pt")]


def test_headers_in_another_case_and_order_give_the_same_answer(served, rows):
    pd.testing.assert_frame_equal(served.predict(rows.rename(columns=str.upper).iloc[:, ::-1]), served.predict(rows))


def test_another_table_is_refused(served):
    with pytest.raises(ValueError, match="another table"):
        served.predict(pd.DataFrame({"x": [1]}))


def test_versions_with_different_scoring_code_live_in_one_process(saved, served, rows, tmp_path, monkeypatch):
    later = shutil.copytree(packaging._SCORING, tmp_path / "scoring")
    with (later / "model.py").open("a") as code:
        code.write("\nModel.predict_frame = lambda self, rows: 'a later release'\n")
    monkeypatch.setattr(packaging, "_SCORING", later)
    with packaging.packaged_classifier(Model.load(saved / packaging.STORED_MODEL), [], None) as folder:
        assert mlflow.pyfunc.load_model(str(folder)).predict(rows) == "a later release"
    assert len(mlflow.pyfunc.load_model(str(saved)).predict(rows)) == len(rows)


@pytest.mark.slow
def test_mlflow_models_serve_answers_every_form_of_request(served, rows, consumer_environment, tmp_path):
    url, rows = free_address(), rows.head(5)
    records = json.loads(rows.to_json(orient="records"))
    requests = [
        {"json": {"dataframe_records": records}},
        {"json": {"dataframe_split": json.loads(rows.to_json(orient="split"))}},
        {"json": {"instances": records}},
        {"json": {"instances": [{f" {name.upper()}": str(cell) for name, cell in each.items()} for each in records]}},
        {"json": {"inputs": {column: [record[column] for record in records] for column in rows}}},
        {"content": rows.to_csv(index=False), "headers": {"Content-Type": "text/csv"}},
    ]
    command = ["mlflow", "models", "serve", "-m", "models:/first@champion", "--env-manager", "local"]
    command += ["--port", url.rpartition(":")[2]]
    with supervised(
        "MLflow", command, consumer_environment, lambda: answers(f"{url}/ping"), tmp_path / "log"
    ) as server:
        server.wait()
        for request in requests:
            answer = httpx.post(f"{url}/invocations", timeout=60, **request)
            assert answer.status_code == 200, answer.text
            pd.testing.assert_frame_equal(
                pd.DataFrame(answer.json()["predictions"]), served.predict(rows), check_dtype=False
            )
        refusal = httpx.post(
            f"{url}/invocations", json={"dataframe_records": [records[0], records[1] | {"age": "old"}]}
        )
    assert refusal.status_code == 400
    assert re.search(r'"age".*row \d', refusal.json()["message"])


@pytest.mark.slow
def test_a_version_loads_in_a_clean_environment_from_its_own_requirements(saved, served, rows, files, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    python = tmp_path / "venv" / "bin" / "python"
    # The skinny client is the least that a consumer can have.
    needs = (saved / "requirements.txt").read_text().replace("mlflow==", "mlflow-skinny==").split()
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *needs], check=True)
    script = CONSUMER.replace("models:/first@champion", str(saved))
    answer = subprocess.check_output([python, "-c", script, files["test"]], cwd=tmp_path)
    scores = pd.DataFrame(json.loads(answer.splitlines()[-1])).reset_index(drop=True)
    pd.testing.assert_frame_equal(scores, served.predict(rows), check_dtype=False)
