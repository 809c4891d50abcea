"""Telling whether a batch file has finished arriving."""

import os
import stat
import time
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from fsspec.implementations.local import LocalFileSystem

from dagan_core.tables.files import FORMATS, Location, open_bytes, resolve, suffix_of

_ENDINGS = {"parquet": (b"PAR1",), "feather": (b"ARROW1",), "json": (b"\n", b"]", b"}")}
_LINE_ENDS = (b"\n", b"\r", b"\n\0")


def is_whole(location: Location, quiet_seconds: float = 2.0, patience_seconds: float = 30.0) -> bool:
    """Whether a file may be read: nobody here has it open for writing, and it has not changed for `quiet_seconds`.

    One that stops short of a proper end gets `patience_seconds` instead. After that it counts as whole, so that the
    reader can accept it or say what is wrong. An object store shows only whole files.
    """
    system, path = resolve(location)
    if not isinstance(system, LocalFileSystem):
        return bool(system.isfile(path))
    try:
        status = Path(path).stat()
        # A copy may carry its original's modification time, but not its change time.
        age = time.time() - status.st_ctime
        if abs(age) < quiet_seconds or _is_open_for_writing(os.path.realpath(path)):
            return False
        return abs(age) >= patience_seconds or (status.st_size > 0 and _ends_properly(path))
    except FileNotFoundError:
        return False


def _is_open_for_writing(path: str) -> bool:
    """Linux lists each process's open files, as links whose mode is that of the opening. Elsewhere this finds none."""
    for descriptors in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for link in (descriptors / "fd").iterdir():
                with suppress(OSError):
                    if str(link.readlink()) == path and link.lstat().st_mode & stat.S_IWUSR:
                        return True
    return False


def _ends_properly(path: str) -> bool:
    if suffix_of(path) in (".xlsx", ".xlsm", ".ods"):
        return zipfile.is_zipfile(path)
    try:
        with open_bytes(path) as stream:
            stream.seek(max(stream.seek(0, os.SEEK_END) - 8, 0))
            return stream.read(8).endswith(_ENDINGS.get(FORMATS.get(suffix_of(path), "text"), _LINE_ENDS))
    except (EOFError, OSError, zlib.error):
        return False
