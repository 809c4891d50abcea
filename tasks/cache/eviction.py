"""Keeping the cache within its bound, and emptying it.

Runs share a lock that a removal must hold alone, so nothing vanishes under a run. Versions live in the registry and
need nothing from here.
"""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from filelock import ReadWriteLock, Timeout
from fsspec import AbstractFileSystem
from pydantic import BaseModel

from dagan.tasks.cache.store import UNFINISHED, USED, Store
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.runtime import progress
from dagan.tasks.runtime.files import modified_at
from dagan.tasks.runtime.home import Home
from dagan_core.tables.files import resolve

GIGABYTE = 10**9

_ENTRY = re.compile(rf"[^/]+/([0-9a-f]{{32}}|{re.escape(UNFINISHED)}[^/]+)(?=/)")
# An object store gives times in whole seconds.
_CLOCK_SLACK_SECONDS = 1


class Cleaned(BaseModel):
    """What was removed from the store, and what is left in it."""

    store: str
    removed: int
    freed_bytes: int
    kept: int
    kept_bytes: int


@dataclass
class _Stored:
    """An entry's folder. It counts as `used` at time 0 if its writer died before it was whole."""

    path: str
    size: int = 0
    used: float | None = None


@contextmanager
def using_cache(workspace: Workspace) -> Iterator[None]:
    """A block in which no entry is removed, and after which all that it wrote in the home and the store is private.

    The last such block to end brings the cache back within its bound.
    """
    home, store, started = workspace.home, Store(workspace.store_url), time.time()
    bound = workspace.config.operations.cache_gb * GIGABYTE
    home.prepare()
    with closing(_lock(home)) as lock:
        try:
            with lock.read_lock():
                yield
        finally:
            store.protect()
            home.protect()
        try:
            with suppress(Timeout), lock.write_lock(blocking=False):
                _trim(store, bound, spare_since=started - _CLOCK_SLACK_SECONDS)
        except Exception as error:
            # The run has done its job, and the next one tries again.
            logging.getLogger("dagan").warning("The cache at %s could not be trimmed: %s", store.url, error)


def clean(workspace: Workspace, keep_bytes: float = 0) -> Cleaned:
    """Remove all but the most recently used entries that fit in `keep_bytes`, once no run is using the cache."""
    home, store = workspace.home, Store(workspace.store_url)
    if not home.root.is_dir():
        return Cleaned(store=store.url, removed=0, freed_bytes=0, kept=0, kept_bytes=0)
    with closing(_lock(home)) as lock, progress.step("Clean, once no run is using the cache"):
        while True:
            # A writer that blocked would shut out new readers, among them the flow of a command that it waits for.
            with suppress(Timeout), lock.write_lock(blocking=False):
                return _trim(store, keep_bytes, spare_since=float("inf"))
            time.sleep(0.2)


def _lock(home: Home) -> ReadWriteLock:
    return ReadWriteLock(home.folder("locks") / "cache.lock", is_singleton=False)


def _trim(store: Store, bound: float, spare_since: float) -> Cleaned:
    fs, root = resolve(store.url)
    entries = _entries(fs, root.rstrip("/"))
    total = left = sum(entry.size for entry in entries)
    removed = 0
    for entry in sorted(entries, key=lambda entry: entry.used or 0):
        if entry.used and (left <= bound or entry.used >= spare_since):
            break
        _remove(fs, entry.path)
        left, removed = left - entry.size, removed + 1
    return Cleaned(
        store=store.url, removed=removed, freed_bytes=total - left, kept=len(entries) - removed, kept_bytes=left
    )


def _entries(fs: AbstractFileSystem, root: str) -> list[_Stored]:
    """Only folders that bear the store's own marks: its URL may also hold the user's files."""
    found: dict[str, _Stored] = {}
    files: dict[str, dict[str, Any]] = fs.find(root, withdirs=True, detail=True)
    for file, info in files.items():
        if match := _ENTRY.match(file.removeprefix(f"{root}/")):
            entry = found.setdefault(match[0], _Stored(f"{root}/{match[0]}"))
            entry.size += info["size"] if info["type"] == "file" else 0
            if match[1].startswith(UNFINISHED):
                entry.used = 0
            elif file == f"{entry.path}/{USED}":
                entry.used = modified_at(fs, file, info)
    return [entry for entry in found.values() if entry.used is not None]


def _remove(fs: AbstractFileSystem, path: str) -> None:
    """The mark goes last, so that what an interrupted removal leaves is still known for an entry."""
    for file in fs.find(path):
        if file != f"{path}/{USED}":
            fs.rm_file(file)
    with suppress(FileNotFoundError):
        fs.rm(path, recursive=True)
