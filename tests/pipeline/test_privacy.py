import json
from pathlib import Path

import pytest

from dagan.tasks.config.privacy import OWN_SERVER_VARIABLE
from dagan_core.scoring.errors import InputError


@pytest.fixture
def secret(name):
    return f"Jo{name[-6:]}"


@pytest.fixture
def on_the_servers(home, prefect_api, registry, monkeypatch):
    """Treat the shared Prefect server as the user's own, and give all that it and MLflow were told lately."""
    monkeypatch.delenv(OWN_SERVER_VARIABLE)

    def read():
        told = [
            prefect_api("/logs/filter", sort="TIMESTAMP_DESC"),
            prefect_api("/artifacts/filter", sort="CREATED_DESC", limit=5),
            prefect_api("/flow_runs/filter", sort="START_TIME_DESC", limit=5),
            prefect_api("/task_runs/filter", sort="END_TIME_DESC"),
            prefect_api("/events/filter", filter={"event": {"prefix": ["dagan."]}}),
        ]
        artifacts = [file.read_bytes() for file in (home.root / "mlartifacts" / registry.name).rglob("*.*")]
        return json.dumps(told).encode() + b"".join(artifacts) + (home.root / "mlflow.db").read_bytes()

    return read


@pytest.mark.parametrize("shared", [False, True])
def test_a_rejected_batchs_cells_reach_a_remote_server_only_when_asked(
    retrain, files, first_run, hospitals, name, secret, shared, config, on_the_servers, tmp_path, events, eventually
):
    config(f"[operations]\nshare_rows = {str(shared).lower()}")
    hospitals.targets["rural_clinic"].assign(age=secret).to_csv(tmp_path / "bad.csv", index=False)
    result = retrain(files.settings(name, {"rural": files["rural_clinic"], "other": tmp_path / "bad.csv"}))
    assert "age" in eventually(lambda: events("batch.rejected"))[0]["cause"]
    assert (secret.encode() in on_the_servers()) == shared
    assert secret in Path(result.report).read_text(encoding="utf-8")


@pytest.mark.parametrize("table", ["source", "only target"])
def test_a_refusal_that_quotes_a_cell_stays_on_the_machine(
    retrain, files, hospitals, name, secret, table, on_the_servers, tmp_path, events, eventually
):
    hospitals.source.assign(age=secret).to_csv(tmp_path / "bad.csv", index=False)
    bad = str(tmp_path / "bad.csv")
    changes = {"source": bad, "table": {"types": {"age": "number"}}} if table == "source" else {"targets": {"a": bad}}
    with pytest.raises(InputError) as refusal:
        retrain(files.settings(name, **changes))
    assert secret in refusal.value.cause
    eventually(lambda: events("run.failed"))
    assert secret.encode() not in on_the_servers()
