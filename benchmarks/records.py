"""Measurements on disk: one JSON line each, in one file for each suite."""

import ast
import hashlib
import json
import platform
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from dagan_core.fitting.cores import available_cores

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks" / "results"
SCRATCH = ROOT / "build" / "benchmarks"

_OUTSIDE_THE_ENGINE = ("paper", "imputation", "profile", "scoring", "tables", "injection.py", "simulation.py")


@dataclass(frozen=True, order=True)
class Key:
    suite: str
    case: str
    method: str
    seed: int

    def __str__(self) -> str:
        return f"{self.suite} {self.case} {self.method} seed {self.seed}"


class Records:
    """The stored values by key. Several commands may add to one folder at once."""

    def __init__(self, folder: Path, suites: list[str]) -> None:
        self.folder = folder
        self.values = {key: values for suite in suites for key, values in self._read(suite).items()}

    def add(self, key: Key, values: dict[str, Any]) -> None:
        """Store one measurement, in place of any earlier one."""
        SCRATCH.mkdir(parents=True, exist_ok=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(SCRATCH / "records.lock"):
            stored = self._read(key.suite) | {key: values}
            lines = [json.dumps(asdict(each) | stored[each], separators=(",", ":")) + "\n" for each in sorted(stored)]
            partial = self.folder / f"{key.suite}.part"
            partial.write_text("".join(lines), encoding="utf-8")
            partial.replace(partial.with_suffix(".jsonl"))
        self.values.update(stored)

    def is_stale(self, key: Key) -> bool:
        """Whether the product's code has changed since this was measured."""
        measured_on = self.values.get(key, {}).get("engine")
        return measured_on is not None and measured_on != engine_digest(key.method.startswith("paper"))

    def _read(self, suite: str) -> dict[Key, dict[str, Any]]:
        path = self.folder / f"{suite}.jsonl"
        rows = map(json.loads, path.read_text(encoding="utf-8").splitlines() if path.exists() else [])
        return {Key(row.pop("suite"), row.pop("case"), row.pop("method"), row.pop("seed")): row for row in rows}


def this_machine() -> str:
    return f"{available_cores()} {platform.machine()} cores, {platform.system()}"


@cache
def engine_digest(paper: bool, without: str = "") -> str:
    """A digest of the publication's package, or else of the default engine, blind to comments and docstrings."""
    core = ROOT / "dagan_core"
    digest = hashlib.sha256()
    outside = [core / part for part in (*_OUTSIDE_THE_ENGINE, without) if part]
    for path in sorted(core.rglob("*.py")):
        if path.is_relative_to(core / "paper") if paper else not any(map(path.is_relative_to, outside)):
            tree = ast.parse(path.read_text(encoding="utf-8"))
            for node in ast.walk(tree):
                if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
                    node.body[0] = ast.Pass()
            digest.update(ast.unparse(tree).encode())
    return digest.hexdigest()[:10]
