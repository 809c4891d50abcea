"""The manual's examples run, and its links lead somewhere."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
# The tutorial has a test of its own. The examples on operations need `dagan serve`, whose tests make the same calls.
LIBRARY_PAGES = [
    name
    for name, page in PAGES.items()
    if "```python" in page.read_text(encoding="utf-8") and name not in ("tutorial.md", "operations.md", "inbox.md")
]
# What each page's examples must have given, from the names that they leave behind.
GIVES = {
    "README.md": lambda ran: (
        ran.probabilities.shape == (600, 2)
        and ran.model.score(ran.X, ran.y) > 0.75
        and ran.filled.notna().all(axis=None)
    ),
    "datawig.md": lambda ran: ran.filled["color"].tolist() == ran.colors,
    "imputation.md": lambda ran: (
        ran.filled["color"].tolist() == ran.imputer.transform(ran.other)["color"].tolist() == ran.colors
    ),
    "columns.md": lambda ran: [column.kind for column in ran.schema.columns] == ["number", "category"],
    "injection.md": lambda ran: ran.model.score(ran.shift.test.drop(columns="target"), ran.shift.test["target"]) > 0.9,
    "inputs.md": lambda ran: [column.kind for column in ran.schema.columns] == ["number", "category"],
    "paper.md": lambda ran: ran.model.score(ran.X, ran.y) > 0.65,
    "python.md": lambda ran: all(0.7 < target.estimated_auc < 1 for target in ran.model.evaluation_.targets.values()),
    "sites.md": lambda ran: list(ran.model.model_.sites) == [ran.site] and abs(ran.risks.mean() - 0.08) < 0.005,
    "validation.md": lambda ran: ran.checked.verdict.accepted and len(ran.checked.rows) == 300,
}


def blocks(name):
    return re.findall(r"^```(\w*)\n(.*?)^```$", PAGES[name].read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_a_file_and_a_heading(name):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[name].read_text(encoding="utf-8")):
        linked = PAGES[name].parent / path if path else PAGES[name]
        assert linked.is_file()
        assert not anchor or anchor in anchors(linked)


@pytest.mark.slow
@pytest.mark.parametrize("name", LIBRARY_PAGES)
def test_python_examples_give_what_they_should(name, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    colors, sizes = random.choice(["red", "blue"], 300), random.integers(1, 900, 300)
    table = pd.DataFrame(
        {
            "title": [
                f"A {color} chair of size {size} for the garden" for color, size in zip(colors, sizes, strict=True)
            ],
            "text": [f"It weighs {size} grams and ships in one box" for size in sizes],
            "color": np.where(sizes % 10 == 0, None, colors),
        }
    )
    monkeypatch.chdir(tmp_path)
    source = pd.DataFrame({"size": sizes, "postcode": sizes % 7, "outcome": colors})
    source.to_csv("source.csv", index=False)
    source.drop(columns="outcome").to_csv("batch.csv", index=False)
    names = {"__name__": "example", "colors": list(colors), "table": table, "other": table.assign(color=None)}
    for language, code in blocks(name):
        if language == "python":
            exec(code, names)
    assert GIVES[name](SimpleNamespace(**names))


@pytest.mark.slow
def test_the_tutorial_ends_with_predictions_and_two_versions(tmp_path):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PREFECT", "MLFLOW", "DAGAN"))
    }
    environment["PREFECT_API_URL"] = ""  # sets aside any Prefect profile
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    for language, code in blocks("tutorial.md"):
        if language == "toml":
            (tmp_path / "dagan.toml").write_text(code)
        elif language != "console":
            run(*{"python": [sys.executable, "-c"], "sh": ["sh", "-ec"]}[language], code)
    assert len(pd.read_csv(tmp_path / "predictions.csv")["prediction"].dropna()) == 800
    assert len(json.loads(run("dagan", "status", "--json"))["versions"]) == 2
