import ast
import gc
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from dagan.tasks.cache import code_version
from dagan.tasks.cache.code_version import code_digest, code_versions

ROOT = Path(__file__).parents[2]
READING = {"validate.source", "validate.batches", "validate.join"}
TRAINING = {"train_generators", "augment", "retrain"}
STAGES = {*READING, *TRAINING, "profile", "evaluate", "report.render"}


def forget():
    for function in vars(code_version).values():
        if hasattr(function, "cache_clear") and function.__module__ == code_version.__name__:
            function.cache_clear()


@pytest.fixture
def digest(tmp_path, monkeypatch):
    """Writes files into a small package, and gives the digest of its module `stage`."""
    (tmp_path / "sample").mkdir()
    monkeypatch.syspath_prepend(tmp_path)

    def after_writing(files):
        for name, text in files.items():
            (tmp_path / "sample" / name).write_text(text)
        forget()
        return code_digest("sample.stage")

    after_writing({"__init__.py": ""})
    yield after_writing
    forget()


@pytest.mark.parametrize(
    ("code", "stages"),
    [
        ("dagan.tasks.report.page", {"report.render"}),
        ("dagan.tasks.report.publish", set()),
        ("dagan.tasks.validate.source", {*READING, "evaluate"}),
        ("dagan.tasks.cache.store", set()),
        ("dagan_core.evaluation.comparison", {"evaluate"}),
        ("dagan_core.profile.shift", {"profile"}),
        ("dagan_core.learners.lightgbm", TRAINING),
        ("dagan_core.scoring.model", {*READING, *TRAINING, "evaluate"}),
        ("dagan_core.tables.delimited", {*READING, "evaluate"}),
        ("lightgbm", STAGES - {"report.render"}),
        ("great_expectations", {"validate.batches", "validate.join"}),
        ("jinja2", {"report.render"}),
    ],
)
def test_code_counts_for_the_stages_that_run_it_and_no_others(code, stages):
    assert {stage for stage in STAGES if code in code_versions(f"dagan.tasks.{stage}")} == stages


def test_every_module_and_library_of_a_stage_is_found():
    versions = code_versions("dagan.tasks.impute.stages", *(f"dagan.tasks.{stage}" for stage in STAGES))
    assert [name for name, version in versions.items() if version is None] == []
    assert versions["sklearn"] == metadata.version("scikit-learn")


def test_a_change_of_imported_code_or_of_a_template_changes_the_digest(digest):
    stage = "if TYPE_CHECKING:\n    import sample.types\ndef run():\n    from .near import work"
    first = digest({"stage.py": stage, "near.py": "import sample.far", "far.py": "", "types.py": "", "other.py": ""})
    assert digest({"other.py": "STEPS = 2", "types.py": "STEPS = 2"}) == first
    assert len({first, digest({"far.py": "STEPS = 2"}), digest({"page.css": "p {}"})}) == 3


@pytest.mark.parametrize(("line", "reads_both"), [("from sample import fit", False), ("import sample", True)])
def test_lazy_exports_are_followed_through_the_stub(digest, line, reads_both):
    stub = "from .fitting import fit as fit\nfrom .drawing import draw as draw"
    first = digest({"stage.py": line, "__init__.pyi": stub, "fitting.py": "", "drawing.py": ""})
    second = digest({"drawing.py": "STEPS = 2"})
    assert (second != first) == reads_both
    assert digest({"fitting.py": "STEPS = 2"}) != second


def test_a_new_release_of_an_imported_library_changes_the_digest(digest, monkeypatch):
    installed = {"torch": "2.9.0+cpu", "jinja2": "3.1"}
    monkeypatch.setattr(metadata, "version", installed.get)
    first = digest({"stage.py": "import os\nfrom torch.nn import Linear"})
    installed.update(torch="2.9.0+cu128", jinja2="3.2")
    assert digest({}) == first
    installed.update(torch="2.9.1")
    assert digest({}) != first


def test_a_digest_imports_nothing_heavy():
    script = f"""
import sys
from {code_version.__name__} import code_digest
code_digest("dagan.tasks.retrain", "dagan.tasks.validate.batches")
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"torch", "great_expectations", "lightgbm"}.isdisjoint(loaded)


def test_reading_imports_survives_a_parse_during_a_collection():
    """A finaliser that parses stands for another thread, which can get its turn only while one runs."""

    class Garbage:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            ast.parse("1")

    gc.collect()
    Garbage()
    assert code_version._parse(ROOT / "dagan_core" / "stages.py").body
