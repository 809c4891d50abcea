import ast
import json
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dagan.tasks.config.impute_settings import ImputeSettings
from dagan.tasks.impute.pipeline import fill_without_keeping
from dagan_core import InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def table(tmp_path):
    """Heavy parcels go to depot 007, light ones to 042. The first row lacks its depot, and the second its size."""
    weights = np.random.default_rng(0).uniform(1, 9, 36).round(2)
    weights[:2] = 8.5, 2.0
    rows = [[f"{w:.2f}", f"{10 * w:.0f}", "007" if w > 5 else "042", ""] for w in weights]
    rows[0][2] = rows[1][1] = ""
    path = tmp_path / "parcels.csv"
    path.write_text("\n".join(map(",".join, [["weight", "size", "<b>depot", "note"], *rows])) + "\n")
    return path


@pytest.fixture
def impute(home, name):
    from dagan.flows.impute import impute

    return lambda file, out, **more: impute(ImputeSettings(file=str(file), out=str(out), **{"name": name} | more))


def test_the_flow_fills_registers_once_and_serves(impute, table, tmp_path, registry, monkeypatch):
    from mlflow import pyfunc

    first, again = (impute(table, tmp_path / "out.csv") for _ in range(2))
    before, after = table.read_text().splitlines(), (tmp_path / "out.csv").read_text().splitlines()
    assert after[1:3] == ["8.50,85,007,", "2.00,20,042,"]
    assert after[:1] + after[3:] == before[:1] + before[3:]
    assert (first.version, again.version, registry.get_alias("champion")) == (1, 1, 1)
    assert first.columns["size"].quality.verdict == "beats the mean"
    assert first.notes == ['Column "note" keeps its 36 gaps: it has no observed value to learn from.']
    # The version answers with the code that it carries, whatever has become of the installed code.
    monkeypatch.setattr("dagan_core.imputation.imputer.Imputer.transform", None)
    served = registry.load(1, lambda folder: pyfunc.load_model(str(folder)))
    assert served.predict(pd.DataFrame({"weight": [1.5], "size": [15]}))["<b>depot"].tolist() == ["042"]


def test_a_registered_imputer_requires_all_that_its_code_imports(impute, table, tmp_path, registry):
    impute(table, tmp_path / "out.csv")
    required = registry.load(1, lambda folder: (folder / "requirements.txt").read_text()).lower()
    listing = "print(*(m.__file__ for n, m in sys.modules.items() if n.startswith('dagan_core')), sep='\\n')"
    files = subprocess.check_output([sys.executable, "-c", f"import sys, dagan_core.imputation.pyfunc; {listing}"])
    nodes = [node for file in files.decode().splitlines() for node in ast.parse(Path(file).read_bytes()).body]
    imported = {node.names[0].name for node in nodes if isinstance(node, ast.Import)}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    packages = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names - {"dagan_core"}
    known = packages_distributions()
    assert [name for name in packages if f"{known[name][0].lower().replace('_', '-')}==" not in required] == []


def test_a_failed_run_leaves_its_input_alone(impute, table, monkeypatch):
    before = table.read_bytes()
    with pytest.raises(InputError, match=r'parcels\.csv: column "note" cannot be filled'):
        impute(table, table, imputer={"columns": ["note"]})
    monkeypatch.setattr("dagan.flows.impute.record_run", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        impute(table, table)
    assert table.read_bytes() == before


@pytest.mark.parametrize(
    ("weights", "message"), [(lambda w: 1000 * w, '"weight"'), (lambda w: w.mask(w > 7, -999), "-999.*--missing")]
)
def test_a_table_unlike_the_training_table_is_refused(impute, table, tmp_path, weights, message):
    rows = pd.read_csv(table, dtype={"<b>depot": str})
    rows.assign(weight=weights(rows["weight"])).to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(InputError, match=message):
        impute(tmp_path / "other.csv", tmp_path / "out.csv", train=str(table))


def test_a_workbook_with_more_than_the_table_is_not_written_over(impute, table, tmp_path):
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        pd.read_csv(table).to_excel(writer, sheet_name="parcels", index=False)
        pd.DataFrame({"remark": ["keep me"]}).to_excel(writer, sheet_name="remarks", index=False)
    before = book.read_bytes()
    with pytest.raises(InputError, match=r"would lose.*remarks"):
        impute(book, book)
    assert book.read_bytes() == before


def test_fills_are_marked_and_draws_are_numbered(table, tmp_path):
    out = tmp_path / "out.csv"
    result = fill_without_keeping(ImputeSettings(file=str(table), out=str(out), mark=True, draws=3))
    written = pd.read_csv(out)
    assert "Filled 2 of 38 gaps in 36 rows in each of 3 draws" in result.headline
    assert written["dagan_draw"].tolist() == [1] * 36 + [2] * 36 + [3] * 36
    assert written["dagan_filled"].map(json.loads).tolist() == ([["<b>depot"], ["size"]] + [[]] * 34) * 3
    assert written["size"].notna().all()
    with pytest.raises(InputError, match='has a column "dagan_filled"'):
        fill_without_keeping(ImputeSettings(file=str(out), out=str(out), mark=True))
    with pytest.raises(ValueError, match="cannot keep a min_precision"):
        ImputeSettings(file="a.csv", out="b.csv", draws=3, imputer={"min_precision": 0.9})


def test_only_an_imputer_that_is_no_worse_becomes_champion(impute, table, tmp_path, registry):
    def run(**imputer):
        result = impute(table, tmp_path / "out.csv", imputer=imputer)
        assert result.columns[imputer["columns"][0]].filled == 1
        return result.version, result.promoted, registry.get_alias("champion"), registry.get_alias("challenger")

    assert run(columns=["size"], inputs=["<b>depot"]) == (1, True, 1, None)
    assert run(columns=["size"]) == (2, True, 2, None)
    assert run(columns=["size"], inputs=["<b>depot"], seed=1) == (3, False, 2, None)
    assert run(columns=["<b>depot"]) == (4, False, 2, 4)
    assert 'also fills "size"' in registry.get(4).reason


def test_the_command_fills_without_keeping_anything(dagan, table, tmp_path, bare_environment):
    arguments = ["impute", table, "--out", "out.parquet", "--column", "size", "--no-register", "--json"]
    done = dagan(*arguments, cwd=tmp_path, env=bare_environment)
    assert json.loads(done.stdout)["columns"]["size"]["filled"] == 1, done.stderr
    assert pd.read_parquet(tmp_path / "out.parquet")["size"][1] == 20
    assert {path.name for path in tmp_path.iterdir()} == {"parcels.csv", "out.parquet"}


@pytest.mark.slow
def test_the_command_runs_the_flow_and_refuses_with_status_2(dagan, home, table, tmp_path, name):
    done = dagan("impute", table, "--out", tmp_path / "out.csv", "--name", name)
    assert "Filled 2 of 38 gaps" in done.stdout, done.stderr
    refused = dagan("impute", table, "--out", tmp_path / "out.csv", "--column", "sise")
    assert (refused.returncode, "Traceback" in refused.stderr) == (2, False)
    assert 'Did you mean "size"' in refused.stderr
