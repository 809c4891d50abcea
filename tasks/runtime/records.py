"""Small JSON records in the home."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel

from dagan.tasks.runtime.errors import ServiceError
from dagan.tasks.runtime.permissions import PRIVATE_FILE
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.manifest import read_manifest
from dagan_core.tables.atomic import replacing


class Record(BaseModel):
    """Stored as `<kind>.json`. Every field has a default, so that a record never written reads as empty."""

    kind: ClassVar[str]
    format_version: int = 1

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / f"{cls.kind}.json"
        if not path.exists():
            return cls()
        try:
            return cls.model_validate(read_manifest(folder, cls.kind, cls().format_version))
        except InputError:
            raise
        except (ValueError, KeyError) as error:
            raise ServiceError(f"{path} is damaged. Restore it from a backup, or delete it to start afresh.") from error

    def write(self, folder: Path) -> None:
        write_private(folder / f"{self.kind}.json", self.model_dump_json(indent=1))

    @classmethod
    def erase(cls, folder: Path) -> None:
        (folder / f"{cls.kind}.json").unlink(missing_ok=True)


def write_private(path: Path, text: str) -> None:
    """Write a file in one step. A new one is its owner's alone from the moment that it is opened."""
    with replacing(path) as partial:
        # Whoever had opened the empty file could read it later, so it is made anew.
        partial.unlink()
        partial.touch(PRIVATE_FILE, exist_ok=False)
        partial.write_text(text, encoding="utf-8")
