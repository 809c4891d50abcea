import ast
import gc
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dagan.tasks.cache.code_version import imported_by

ROOT = Path(__file__).parents[2]
STAGES = ["source", "validate", "profile", "generators", "retrain", "evaluate", "render"]
DIGESTS = f"""
import json, sys
sys.meta_path = [finder for finder in sys.meta_path if "editable" not in repr(finder).lower()]
from dagan.tasks.cache.code_version import code_digest
print(json.dumps({{stage: code_digest("dagan.tasks." + stage) for stage in {STAGES}}}))
"""


@pytest.fixture
def digests(tmp_path):
    """Each stage's code digest in a copy of the project."""
    shutil.copytree(ROOT / "dagan_core", tmp_path / "dagan_core")
    for package in ("tasks", "expectations"):
        shutil.copytree(ROOT / package, tmp_path / "dagan" / package)
    return lambda: json.loads(subprocess.check_output([sys.executable, "-c", DIGESTS], cwd=tmp_path))


def test_a_change_of_code_reaches_the_stages_that_run_it_and_no_others(digests, tmp_path):
    reached = {
        "dagan/tasks/report/report.css": {"render"},
        "dagan_core/evaluation/bootstrap.py": {"evaluate"},
        "dagan_core/profile/shift.py": {"profile"},
        "dagan_core/methods.py": {"generators", "retrain"},
        "dagan_core/classifiers/boosting.py": {"retrain"},
        "dagan_core/tables/delimited.py": {"source", "validate"},
        "dagan/tasks/registry.py": set(),
    }
    before = digests()
    for file, stages in reached.items():
        with (tmp_path / file).open("a") as code:
            code.write("\n")
        after = digests()
        assert {stage for stage in STAGES if after[stage] != before[stage]} == stages, file
        before = after


def test_reading_imports_survives_a_parse_during_a_collection():
    """A finaliser that parses stands for another thread, which can get its turn only while one runs."""

    class Garbage:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            ast.parse("1")

    gc.collect()
    Garbage()
    assert "dagan_core.generators.encoding.blocks" in imported_by.__wrapped__(
        "dagan_core.generators.data_generator.gibbs"
    )
