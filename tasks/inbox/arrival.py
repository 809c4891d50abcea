"""Telling whether a batch has finished arriving."""

import os
import stat
import time
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from fsspec.implementations.local import LocalFileSystem

from dagan.tasks.runtime.files import HAS_CHANGE_TIME, Stamp, stamp_of
from dagan_core.tables.batches import files_of, is_folder, is_unfinished
from dagan_core.tables.files import Location, is_sql, open_bytes, resolve
from dagan_core.tables.formats import FORMATS, suffix_of

_ENDINGS = {
    "parquet": (b"PAR1",),
    "feather": (b"ARROW1",),
    "json": (b"\n", b"]", b"}"),
    "text": (b"\n", b"\r", b"\n\0"),
}
# Where files have no change time: each file's stamp, and when this process first saw it.
_first_seen: dict[str, tuple[Stamp, float]] = {}


def is_whole(location: Location, quiet_seconds: float = 2.0, patience_seconds: float = 30.0) -> bool:
    """Whether a batch may be read: nobody here has it open for writing, and it has not changed for `quiet_seconds`.

    One that stops short of a proper end gets `patience_seconds` instead. After that it counts as whole, so that the
    reader can accept it or say what is wrong. A folder is whole when all its files are, and no job is still
    writing it. A database shows only whole transactions, and an object store only whole files.
    """
    batch = os.fspath(location)
    if is_sql(batch):
        return True
    system, path = resolve(batch)
    try:
        if not isinstance(system, LocalFileSystem):
            if not is_folder(batch):
                return bool(system.isfile(path))
            # A folder's parts are uploaded one by one.
            age = abs(time.time() - stamp_of(batch).modified)
            return age >= (max(quiet_seconds, patience_seconds) if is_unfinished(batch) else quiet_seconds)
        files = files_of(path)
        age = min(map(_seconds_unchanged, files or [path]))
        if age < quiet_seconds or _any_is_open_for_writing(set(map(os.path.realpath, files))):
            return False
        if is_folder(path):
            # A job may leave a part of no bytes.
            ended = not is_unfinished(path) and all(_ends_properly(file) for file in files if Path(file).stat().st_size)
        else:
            ended = Path(path).stat().st_size > 0 and _ends_properly(path)
        return ended or age >= patience_seconds
    except FileNotFoundError:
        return False
    except PermissionError:
        # Waiting would not help, and the reader says why it cannot be read.
        return True


def _seconds_unchanged(path: str) -> float:
    """A copy may carry its original's modification time, so that says nothing of when it arrived."""
    if HAS_CHANGE_TIME:
        return abs(time.time() - Path(path).stat().st_ctime)
    stamp = stamp_of(path)
    if path not in _first_seen or _first_seen[path][0] != stamp:
        _first_seen[path] = stamp, time.monotonic()
    return time.monotonic() - _first_seen[path][1]


def _any_is_open_for_writing(paths: set[str]) -> bool:
    """Linux lists each process's open files, as links whose mode is that of the opening. Elsewhere this finds none."""
    for descriptors in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for link in (descriptors / "fd").iterdir():
                with suppress(OSError):
                    if str(link.readlink()) in paths and link.lstat().st_mode & stat.S_IWUSR:
                        return True
    return False


def _ends_properly(path: str) -> bool:
    if suffix_of(path) in (".xlsx", ".xlsm", ".xlsb", ".ods"):
        return zipfile.is_zipfile(path)
    if not (endings := _ENDINGS.get(FORMATS.get(suffix_of(path), ""))):
        # The other formats have no mark at their end.
        return True
    try:
        with open_bytes(path) as stream:
            stream.seek(max(stream.seek(0, os.SEEK_END) - 8, 0))
            return stream.read(8).endswith(endings)
    except (EOFError, OSError, zlib.error):
        return False
