"""Users' files, on disk or behind an fsspec URL: finding them, and telling when they have changed."""

import logging
import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from fsspec import AbstractFileSystem

from dagan.tasks.runtime.digests import digest_file, digest_of
from dagan_core.scoring.errors import InputError
from dagan_core.tables.files import list_batches, resolve, suffix_of


class Stamp(NamedTuple):
    """What can be known of a file without reading it. It changes whenever the file does."""

    size: int
    modified: float
    revision: str


@dataclass(frozen=True)
class InputFile:
    """A file, or a folder of them. Its `identity` is a digest of its content and format, never of its name."""

    location: str
    stamps: tuple[Stamp, ...]
    identity: str

    @classmethod
    def at(cls, location: str) -> "InputFile":
        stamps = stamps_of(location)
        try:
            contents = [(digest_file(*resolve(file)), suffix_of(file)) for file in list_batches(location)]
        except (FileNotFoundError, PermissionError):
            # The stage that reads it says why it cannot, and so a batch is rejected like any other bad one.
            return cls(location, stamps, digest_of([location, stamps]))
        return cls(location, stamps, digest_of(contents))

    def confirm_unchanged(self) -> None:
        """A result must not be stored under the digest of other content than was read."""
        if stamps_of(self.location) != self.stamps:
            raise InputError(f"{self.location} changed while it was being read. Run again when it is whole.")


def absolute(location: str, folder: Path) -> str:
    """A local path taken from `folder`, with links left as they are. A URL, or an empty setting, stays."""
    if not location or "://" in location:
        return location.rstrip("/")
    return os.path.normpath(folder / Path(location).expanduser())


def require_inputs(*locations: str) -> None:
    """Refuse at once a file or folder that is not there. Empty settings are skipped."""
    for location in filter(None, locations):
        list_batches(location)


def batches_at(location: str) -> list[str]:
    """The file, or the folder's batches, of which there must be one."""
    if batches := list_batches(location):
        return batches
    raise InputError(f"{location}: the folder holds no table.")


def stamps_of(location: str) -> tuple[Stamp, ...]:
    """One stamp for a file, one for each batch in a folder, and none for what is not there."""
    return tuple(stamped_batches(location).values())


def stamped_batches(location: str) -> dict[str, Stamp]:
    stamps = {}
    try:
        files = list_batches(location)
    except (InputError, FileNotFoundError):
        return {}
    except PermissionError as error:
        # One site's folder must not hold up the others.
        logging.getLogger("dagan").error("%s cannot be listed: %s.", location, error.strerror or error)
        return {}
    for file in files:
        system, path = resolve(file)
        try:
            info = system.info(path)
            modified = modified_at(system, path, info)
        except FileNotFoundError:
            continue
        stamps[file] = Stamp(info["size"], modified, str(info.get("ETag") or info.get("created")))
    return stamps


def modified_at(system: AbstractFileSystem, path: str, info: dict[str, Any]) -> float:
    """When a file was written: from its listing on a disk or on S3, and elsewhere by asking."""
    moment = info.get("mtime") or info.get("LastModified") or system.modified(path)
    return moment.timestamp() if isinstance(moment, datetime) else float(moment)


def folders_in(location: str) -> dict[str, str]:
    """The folders directly in a folder, by name, without hidden ones. None if it is not there."""
    system, path = resolve(location)
    if not system.isdir(path):
        return {}
    names = (PurePosixPath(entry).name for entry in system.ls(path, detail=False) if system.isdir(entry))
    return {name: f"{location}/{name}" for name in sorted(names) if not name.startswith((".", "_", "lost+found"))}


def require_inbox(location: str) -> None:
    system, path = resolve(location)
    # An object store has no empty folders, so there an inbox that is absent is merely empty.
    if "://" not in location and not system.isdir(path):
        raise InputError(f"{location}: the inbox is not a folder. It should hold <target>/<batch file>.")
