"""Measurements on disk: one JSON line each, in one file for each suite."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

from benchmarks.scores import Values
from dagan_core.tables.atomic import replace_text

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks" / "results"
SCRATCH = ROOT / "build" / "benchmarks"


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

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.values = self._read("*")

    def add(self, key: Key, values: Values) -> None:
        """Store one measurement, in place of any earlier one."""
        with FileLock(SCRATCH / "records.lock"):
            stored = self._read(key.suite) | {key: values}
            lines = [json.dumps(asdict(each) | stored[each], separators=(",", ":")) + "\n" for each in sorted(stored)]
            replace_text(self.folder / f"{key.suite}.jsonl", "".join(lines))
        self.values[key] = values

    def _read(self, suites: str) -> dict[Key, Values]:
        files = sorted(self.folder.glob(f"{suites}.jsonl"))
        rows = (json.loads(line) for file in files for line in file.read_text(encoding="utf-8").splitlines())
        return {Key(row.pop("suite"), row.pop("case"), row.pop("method"), row.pop("seed")): row for row in rows}
