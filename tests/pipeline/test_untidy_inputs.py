"""One table, saved and spelled as different people would, gives the same answer through every interface."""

import json

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

from dagan.tasks.config.settings import RunSettings
from dagan.tasks.registry.registry import Registry
from dagan_core import AdaptiveClassifier

WEIGHT = '=<b>Weight</b> / "kg" ../é'


def patients(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "patient_id": [f"P{seed}{number:04}" for number in range(rows)],
            "age": pd.array(random.integers(20, 90, rows), "Int64"),
            WEIGHT: random.normal(75, 12, rows).round(1),
            "ward": random.choice(["007", "010", "123"], rows),
            "country": random.choice(["NA", "DE", "FR"], rows),
            "pain": random.choice(["None", "Mild", "Severe"], rows),
            "smoker": random.random(rows) < 0.4,
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 360, rows), "D"),
        }
    )
    risk = table["age"] + table[WEIGHT] + 20 * (table["country"] == "NA") - 20 * (table["pain"] == "None")
    table["outcome"] = np.where(risk + 15 * (table["ward"] == "007") + random.normal(0, 5, rows) > 135, "ill", "well")
    for name in ("age", WEIGHT, "pain"):
        table[name] = table[name].mask(random.random(rows) < 0.1 + 0.2 * seed)
    return table


SOURCE, SITE = patients(300, 0), patients(120, 1).drop(columns="outcome")


def clean(table, path):
    table.to_csv(path, index=False)


def from_a_german_spreadsheet(table, path):
    text = table.assign(**{"": None}).to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    path.write_text(f"Station 4, Januar\n\n{text};;;\n;;;\n", encoding="utf-8-sig", newline="\r\n")


def respelled(table):
    """As another site would write the rows. A source's own spelling is the standard, so this is for targets."""
    cells = {
        "age": table["age"].astype(float).fillna(-999),
        WEIGHT: table[WEIGHT].astype(object).fillna("n/a"),
        "pain": (" " + table["pain"].str.upper()).fillna("?"),
        "smoker": table["smoker"].map({True: "TRUE", False: "FALSE"}),
        "seen": table["seen"].dt.strftime("%b %d, %Y"),
        "comment": "none",
    }
    return table.assign(**cells).rename(columns={"age": " AGE", "pain": "Pain "}).iloc[:, ::-1]


SAVED = {
    "german.csv": from_a_german_spreadsheet,
    "packed.tsv.gz": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "book.xlsx": lambda table, path: table.set_axis([f" {name}" for name in table], axis=1).to_excel(path, index=False),
    "typed.parquet": lambda table, path: table.to_parquet(path),
    "lines.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True, date_format="iso"),
}
SENT = SAVED | {"respelled.csv": lambda table, path: clean(respelled(table), path)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("untidy")
    for name, save in (SENT | {"clean.csv": clean}).items():
        save(SITE, folder / name)
    clean(SOURCE, folder / "source.csv")
    return folder


def settings(source, **targets):
    values = {"source": str(source), "label": "outcome", "name": "untidy", "training": {"effort": "fast"}}
    return RunSettings.model_validate(values | targets)


@pytest.fixture(scope="module")
def reference(retrain, folder):
    return retrain(settings(folder / "source.csv", targets={"site": str(folder / "clean.csv")}))


@pytest.fixture(scope="module")
def served(home, reference):
    return Registry(home, "untidy").load(reference.version, lambda saved: mlflow.pyfunc.load_model(str(saved)))


@pytest.fixture(scope="module")
def expected(served):
    return served.predict(SITE)["proba_ill"].to_numpy()


@pytest.mark.parametrize("file", ["german.csv", "respelled.csv"])
def test_run_learns_the_same_from_an_untidy_target(retrain, reference, folder, file):
    result = retrain(settings(folder / "source.csv", targets={"site": str(folder / file)}))
    assert (result.version, result.repeated) == (reference.version, True)


def test_run_learns_the_same_from_a_workbook_as_source(retrain, reference, folder):
    SAVED["book.xlsx"](SOURCE, folder / "source.xlsx")
    result = retrain(settings(folder / "source.xlsx", targets={"site": str(folder / "clean.csv")}))
    assert result.targets == reference.targets


def test_the_inbox_takes_every_form_and_passes_over_litter(command, reference, folder, config, tmp_path):
    config("[watch]\nsettle_seconds = 0")
    site = tmp_path / "inbox" / "site"
    site.mkdir(parents=True)
    for name, save in SENT.items():
        save(SITE, site / name)
    for litter in ("~$book.xlsx", ".DS_Store", "next.csv.part", "next.tmp"):
        (site / litter).write_text("litter")
    tables = ["--source", folder / "source.csv", "--label", "outcome", "--inbox", site.parent]
    shift = json.loads(command("profile", *tables, "--name", "untidy-inbox", "--json").stdout)
    rates = {column["name"]: column["target"]["rate"] for column in shift["targets"]["site"]["columns"]}
    assert (shift["rejected"], shift["targets"]["site"]["target_rows"]) == ([], len(SENT) * len(SITE))
    assert rates == pytest.approx(SITE.drop(columns="patient_id").isna().mean().to_dict())


@pytest.mark.parametrize("file", SENT)
def test_predict_gives_the_same_probabilities(command, expected, folder, file, tmp_path):
    assert command("predict", folder / file, "--out", tmp_path / "out.csv", "--name", "untidy").returncode == 0
    written = pd.read_csv(tmp_path / "out.csv", dtype={"ward": str})
    np.testing.assert_allclose(written["proba_ill"], expected)
    assert written["ward"].tolist() == SITE["ward"].tolist()


def test_chunks_that_are_scored_side_by_side_keep_their_order(command, expected, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("dagan_core.tables.delimited._BLOCK_CHARACTERS", 500)
    assert command("predict", folder / "clean.csv", "--out", tmp_path / "out.csv", "--name", "untidy").returncode == 0
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["proba_ill"], expected)


def test_the_registered_model_gives_the_same_probabilities_row_by_row(served, expected):
    records = json.loads(respelled(SITE).to_json(orient="records"))
    np.testing.assert_allclose([served.predict(record)["proba_ill"][0] for record in records], expected)


def test_the_python_api_gives_the_same_probabilities(expected):
    model = AdaptiveClassifier(effort="fast")
    model.fit(SOURCE.drop(columns="outcome"), SOURCE["outcome"], targets={"site": respelled(SITE)})
    np.testing.assert_allclose(model.predict_proba(respelled(SITE))[:, 0], expected)


def test_impute_gives_the_same_fills(command, folder, tmp_path):
    def filled(file):
        done = command("impute", folder / file, "--out", tmp_path / "out.csv", "--no-register", "--effort", "fast")
        assert done.returncode == 0, done.stderr
        written = pd.read_csv(tmp_path / "out.csv", dtype={"ward": str}, keep_default_na=False, na_values="")
        return written.drop(columns=["seen", "smoker"])

    expected = filled("clean.csv")
    assert expected.notna().all(axis=None)
    for file in ("german.csv", "book.xlsx", "lines.jsonl"):
        pd.testing.assert_frame_equal(filled(file), expected, check_dtype=False, obj=file)
