"""The folder that holds all state, and the locks on it."""

import hashlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock

from dagan.tasks.runtime.errors import ServiceError
from dagan_core.scoring.errors import InputError

LEAST_FREE_BYTES = 50 * 2**20


@dataclass(frozen=True)
class Home:
    """Where one coordinator keeps its cache, reports, databases and records."""

    root: Path

    def prepare(self) -> None:
        """Create the home, and refuse to start work on a disk that could not hold its results."""
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"{self.root} is a file. The home must be a folder.")
        if not self.root.exists():
            self.root.mkdir(parents=True, exist_ok=True)
            # The cache holds users' rows, which must not reach a repository by accident.
            (self.root / ".gitignore").write_text("*\n", encoding="utf-8")
        free = shutil.disk_usage(self.root).free
        if free < LEAST_FREE_BYTES:
            raise ServiceError(
                f"The disk that holds {self.root} is full ({free // 2**20} MB free). "
                "Free some space, for example with `dagan clean`, and run again."
            )

    def folder(self, *parts: str) -> Path:
        """A folder in the home, created if need be."""
        folder = self.root.joinpath(*parts)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def records(self, model: str) -> Path:
        """The folder of one model's records: its batches, its inbox and its run in progress."""
        return self.root / "models" / slug(model)

    def lock(self, purpose: str, model: str = "") -> BaseFileLock:
        """A lock that the operating system releases when its holder dies. One thread may take it repeatedly."""
        name = f"{purpose}-{slug(model)}" if model else purpose
        return FileLock(self.folder("locks") / f"{name}.lock", is_singleton=True)


def slug(name: str) -> str:
    """A form of any name that is safe in a path, a metric and a URL. Different names stay different."""
    plain = "-".join(re.findall("[a-z0-9_]+", name.lower()))[:40].strip("-")
    if plain and plain == name:
        return plain
    return f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("-")
