import json
from pathlib import Path

import numpy as np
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


@pytest.mark.slow
def test_no_person_reaches_a_remote_server_with_a_version(retrain, files, hospitals, name, on_the_servers, tmp_path):
    def planted(table, site):
        people = np.arange(len(table)) % 300
        notes = [
            f"seen again by the team on the ward, {site}Quixley{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in people
        ]
        rows = table.assign(contact=[f"{site}.quixley{n}@example.org" for n in people], note=notes)
        rows.loc[0, "bmi"] = 61.234567
        rows.to_csv(tmp_path / f"{site}.csv", index=False)
        return str(tmp_path / f"{site}.csv")

    source, target = planted(hospitals.source, "source"), planted(hospitals.tests["rural_clinic"], "site")
    assert retrain(files.settings(name, {"rural": target}, source=source)).promoted
    told = on_the_servers().lower()
    assert b"troponin" in told
    assert [secret for secret in (b"quixley", b"61.2345") if secret in told] == []
