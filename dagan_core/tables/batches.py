"""What a location stands for: one file, a SQL query, a folder that is one table, or a folder of batches."""

import logging
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from dagan_core.scoring.errors import InputError
from dagan_core.tables.files import Location, is_sql, resolve
from dagan_core.tables.formats import TABLE_SUFFIXES, suffix_of
from dagan_core.tables.passwords import detach_password

_PARTITION = re.compile(r"[^=]+=.*")
# As Spark, Hive, and Dask or Arrow name the parts of a table. A person's `part-1.csv` is a batch of its own.
_PART = re.compile(r"part-(r-)?\d{5}.*|\d{6}_\d+(_copy_\d+)?|part[-.]\d+\.parquet")
_HIDDEN = (".", "~", "_", "readme.", "lost+found")
# Unfinished downloads, backups, checksums and what operating systems leave behind.
_LITTER = re.compile(
    r".*(\.(tmp|temp|part|partial|filepart|crdownload|lock|bak|crc|md5|sha256|done|_copying_)|~|_\$folder\$)"
    r"|thumbs\.db|desktop\.ini|readme"
)


class _Entries(NamedTuple):
    """The names in a folder, in order. `files` and `folders` leave out what is hidden or litter."""

    files: list[str]
    folders: list[str]
    everything: list[str]


def list_batches(location: Location) -> list[str]:
    """A folder's table files, and its subfolders that hold any, by name. What is one table is its own batch."""
    given = detach_password(os.fspath(location))
    if not is_folder(given):
        if not is_sql(given):
            system, path = resolve(given)
            if not system.exists(path):
                raise InputError(f"{given}: there is no such file or folder.")
        return [given]
    entries = _entries(given)
    if _is_dataset(entries):
        return [given]
    tables = [name for name in entries.files if suffix_of(name) in TABLE_SUFFIXES]
    for name in sorted(set(entries.files) - set(tables)):
        name_passed_over(_inside(given, name), "its suffix is not that of a table")
    folders = [name for name in entries.folders if _may_hold_tables(_inside(given, name))]
    return [_inside(given, name) for name in sorted(tables + folders)]


@cache
def name_passed_over(what: str, reason: str) -> None:
    """Log what is not read, once, however often an inbox is scanned."""
    logging.getLogger("dagan").warning("%s is passed over: %s.", what, reason)


def is_folder(location: str) -> bool:
    if is_sql(location):
        return False
    system, path = resolve(location)
    return bool(system.isdir(path))


def is_dataset(location: str) -> bool:
    """Whether this is a folder that a program wrote as one table."""
    return is_folder(location) and _is_dataset(_entries(location))


def is_delta(folder: str) -> bool:
    return is_folder(_inside(folder, "_delta_log"))


def is_unfinished(folder: str) -> bool:
    """Spark and Hive keep a `_temporary` folder until every part of a table is in place."""
    return is_folder(_inside(folder, "_temporary"))


def files_of(batch: str) -> list[str]:
    """The files that decide what a batch holds: itself, a Delta table's log, or all the tables under a folder."""
    if not is_folder(batch):
        return [batch]
    if is_delta(batch):
        # Its data files never change, and count only if the log names them.
        log = _inside(batch, "_delta_log")
        return [_inside(log, name) for name in _entries(log).files]
    if is_dataset(batch):
        return list(_parts(batch))
    return [file for inner in list_batches(batch) for file in files_of(inner)]


def _parts(folder: str) -> Iterator[str]:
    entries = _entries(folder)
    for name in entries.files:
        if suffix_of(name) in TABLE_SUFFIXES or _PART.fullmatch(name) or not suffix_of(name):
            yield _inside(folder, name)
        else:
            name_passed_over(_inside(folder, name), "its suffix is not that of a table")
    # With numbers in their own order, month=10 comes after month=9, and the newest rows come last.
    for name in sorted(entries.folders, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)):
        yield from _parts(_inside(folder, name))


def _is_dataset(entries: _Entries) -> bool:
    if {"_delta_log", "_temporary", ".hoodie"} & set(entries.everything):
        return True
    if entries.folders:
        return any(map(_PARTITION.fullmatch, entries.folders))
    return bool(entries.files) and all(map(_PART.fullmatch, entries.files))


def _may_hold_tables(folder: str) -> bool:
    try:
        return bool(list_batches(folder))
    except PermissionError:
        # Reading it will say why it cannot be read.
        return True


def _entries(folder: str) -> _Entries:
    system, path = resolve(folder)
    entries = _Entries([], [], [])
    for entry in sorted(system.ls(path, detail=True), key=lambda entry: entry["name"]):
        # An object store may list a folder as an entry of its own.
        if entry["name"].rstrip("/") == path.rstrip("/"):
            continue
        name = PurePosixPath(entry["name"]).name
        entries.everything.append(name)
        kind = entry["type"]
        if entry.get("islink"):
            kind = "directory" if system.isdir(entry["name"]) else "file"
        # A partition's column may begin with an underscore, and its value may end in anything.
        if kind == "directory" and _PARTITION.fullmatch(name) and not name.startswith("."):
            entries.folders.append(name)
        elif kind != "other" and not name.lower().startswith(_HIDDEN) and not _LITTER.fullmatch(name.lower()):
            (entries.folders if kind == "directory" else entries.files).append(name)
    return entries


def _inside(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}"
