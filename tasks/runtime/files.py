"""Users' tables, on disk, behind an fsspec URL or in a database: finding them, and telling when they have changed."""

import logging
import os
import re
import sys
import zlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dagan.tasks.runtime.digests import digest_file, digest_of
from dagan_core.scoring.errors import InputError
from dagan_core.tables.batches import files_of, is_folder, is_unfinished, list_batches
from dagan_core.tables.files import is_sql, require_bucket, resolve
from dagan_core.tables.formats import TABLE_SUFFIXES, suffix_of
from dagan_core.tables.passwords import detach_password

# On Windows, `st_ctime` is the time at which a file was created.
HAS_CHANGE_TIME = sys.platform != "win32"
_END_BYTES = 2**16


class Stamp(NamedTuple):
    """What can be known of a batch without fetching it. It changes whenever the batch does."""

    size: int
    modified: float
    revision: str


@dataclass(frozen=True)
class InputFile:
    """A file, a folder or a query. Its `identity` is a digest of its content and format, never of its name."""

    location: str
    stamps: tuple[Stamp, ...]
    identity: str

    @classmethod
    def at(cls, location: str) -> "InputFile":
        location = detach_password(location)
        if is_sql(location):
            stamp = stamp_of(location)
            return cls(location, (stamp,), stamp.revision)
        stamps = stamps_of(location)
        try:
            contents = [_content(batch, location) for batch in list_batches(location)]
        except (FileNotFoundError, PermissionError):
            # The stage that reads it says why it cannot, and so a batch is rejected like any other bad one.
            return cls(location, stamps, digest_of([location, stamps]))
        return cls(location, stamps, digest_of(contents))

    def confirm_unchanged(self) -> None:
        """A result must not be stored under the digest of other content than was read."""
        if is_sql(self.location):
            if (stamp_of(self.location),) != self.stamps:
                raise InputError(
                    f"{self.location}: its rows changed while they were being read. Run again, or select rows that "
                    "stay as they are, such as those up to yesterday."
                )
        elif stamps_of(self.location) != self.stamps:
            raise InputError(f"{self.location} changed while it was being read. Run again when it is whole.")


def _content(batch: str, location: str) -> object:
    if not is_folder(batch):
        return digest_file(*resolve(batch)), suffix_of(batch)
    # The folders between a table and its parts are content too: they hold its partition columns.
    parts = [(file.removeprefix(location).rpartition("/")[0], _content(file, location)) for file in files_of(batch)]
    return parts, is_unfinished(batch)


def absolute(location: str, folder: Path) -> str:
    """A location as it may be stored and passed on: without its password, and with a local path taken from `folder`.

    Links are left as they are, and an empty setting stays empty.
    """
    location = detach_password(location)
    if database := re.match(r"(sqlite[\w+]*:///)([^?#]+)", location):
        return database[1] + absolute(database[2], folder) + location[database.end() :]
    if is_sql(location):
        return location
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
    raise InputError(f"{detach_password(location)}: the folder holds no table.")


def stamps_of(location: str) -> tuple[Stamp, ...]:
    """The location's stamp, or none for what is not there."""
    try:
        return (stamp_of(location),)
    except (FileNotFoundError, NotADirectoryError, PermissionError, InputError):
        # A file may vanish at any moment, and a database may be down. Whatever reads it then says so.
        return ()


def stamped_batches(location: str) -> dict[str, Stamp]:
    """The stamp of each batch at a location."""
    try:
        files = list_batches(location)
    except (InputError, FileNotFoundError):
        return {}
    except PermissionError as error:
        # One site's folder must not hold up the others.
        logging.getLogger("dagan").error("%s cannot be listed: %s.", location, error.strerror or error)
        return {}
    return {batch: stamp for batch in files for stamp in stamps_of(batch)}


def stamp_of(batch: str) -> Stamp:
    """The stamp of a file, of a query's rows, or of all the files of a folder."""
    if is_sql(batch):
        from dagan_core.tables.sql import checksum

        return Stamp(0, 0.0, digest_of(checksum(batch)))
    system, path = resolve(batch)
    info = system.info(path)
    if info["type"] != "directory":
        return Stamp(info["size"], modified_at(system, path, info), _revision(system, path, info))
    try:
        parts = {file.removeprefix(batch): stamp_of(file) for file in files_of(batch)}
    except PermissionError:
        parts = {}
    modified = max((stamp.modified for stamp in parts.values()), default=0.0)
    return Stamp(sum(stamp.size for stamp in parts.values()), modified, digest_of([parts, is_unfinished(batch)]))


def _revision(system: AbstractFileSystem, path: str, info: dict[str, Any]) -> str:
    """What tells a file from a copy over it that has the same size and carries the same modification time."""
    if not isinstance(system, LocalFileSystem):
        return str(info.get("ETag") or info.get("created"))
    if HAS_CHANGE_TIME:
        return str(Path(path).stat().st_ctime)
    try:
        ends = system.cat_file(path, end=_END_BYTES) + system.cat_file(path, start=-_END_BYTES)
    except PermissionError:
        # Windows locks a file while it is copied.
        return "locked"
    return f"{info['ino']} {zlib.crc32(ends)}"


def modified_at(system: AbstractFileSystem, path: str, info: dict[str, Any]) -> float:
    """When a file was written: from its listing on a disk or on S3, and elsewhere by asking."""
    moment = info.get("mtime") or info.get("LastModified") or system.modified(path)
    return moment.timestamp() if isinstance(moment, datetime) else float(moment)


def inbox_entries(location: str) -> tuple[dict[str, str], list[str]]:
    """The folders directly in an inbox, by name, and the tables beside them. Hidden ones are left out."""
    system, path = resolve(location)
    if not system.isdir(path):
        return {}, []
    folders, tables = {}, []
    for entry in sorted(system.ls(path, detail=False)):
        name = PurePosixPath(entry).name
        if name.startswith((".", "_", "lost+found")):
            continue
        if system.isdir(entry):
            folders[name] = f"{location}/{name}"
        elif suffix_of(name) in TABLE_SUFFIXES:
            tables.append(f"{location}/{name}")
    return folders, tables


def require_inbox(location: str) -> None:
    """Refuse an inbox that could never have a batch. In an object store, an absent folder is an empty one."""
    system, path = resolve(location)
    try:
        if system.isdir(path):
            return
    except PermissionError as error:
        raise InputError(f"{location}: the inbox cannot be listed ({error}). Check its name and your access.") from None
    if isinstance(system, LocalFileSystem):
        raise InputError(f"{location}: the inbox is not a folder. It should hold <target>/<batch file>.")
    require_bucket(location)
