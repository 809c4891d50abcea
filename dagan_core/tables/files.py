"""Opening table files, on disk or behind an fsspec URL."""

import gzip
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, Any, cast

import fsspec

from dagan_core.scoring.errors import InputError
from dagan_core.tables.file_settings import FileSettings
from dagan_core.tables.limits import MAX_EXPANSION, MAX_LINE_CHARACTERS, SUSPECT_BYTES
from dagan_core.tables.passwords import attach_password, hide_password

Location = str | os.PathLike[str]

_DIALECTS = ("sqlite", "postgresql", "postgres", "mysql", "mariadb", "mssql", "oracle")


def is_sql(location: str) -> bool:
    """Whether this is a database's URL: of a dialect that SQLAlchemy has built in, or of another with a `#table`."""
    url = re.match(r"(\w+)(\+\w+)?://", location)
    return bool(url and (url[1] in _DIALECTS or ("#" in location and url[1] not in fsspec.available_protocols())))


def resolve(location: Location) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system of a location, and its path there. Only `scheme://` makes a URL of it."""
    text = os.fspath(location)
    if "://" not in text:
        return fsspec.filesystem("file"), os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111
    with prefix_errors(text):
        if is_sql(text):
            raise InputError("this is a database, where a file or a folder is expected.")
        try:
            # A cached listing would hide new batches from a process that runs for days.
            system, path = fsspec.url_to_fs(attach_password(text), use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(str(error)) from error
    return system, path


def require_bucket(location: Location) -> None:
    """Refuse a place in an object store's bucket that does not exist. Any other absent folder there is merely empty."""
    system, path = resolve(location)
    # Only in an object store does a path begin with a bucket, rather than with a slash or a scheme.
    if bucket := re.match(r"[^/:]+(?=/|$)", path):
        try:
            system.info(bucket[0])
        except FileNotFoundError:
            raise InputError(f'{hide_password(os.fspath(location))}: there is no bucket "{bucket[0]}".') from None
        except PermissionError:
            # Access may be granted to one folder of a bucket only.
            return


def import_extra(module: str, extra: str, needed_for: str) -> Any:
    """A module that one of the package's extras installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f"reading {needed_for} needs {error.name}. Run: pip install 'dagan[{extra}]'") from None


@contextmanager
def prefix_errors(location: Location) -> Iterator[None]:
    """Put the file's name before the message of any refusal inside the block, unless it is there already."""
    try:
        yield
    except InputError as error:
        name = hide_password(os.fspath(location))
        if str(error).startswith(name.rstrip("/")):
            raise
        raise InputError(f"{name}: {error}") from error


@contextmanager
def open_bytes(location: Location) -> Iterator[IO[bytes]]:
    """A file's bytes, unpacked if it is gzip."""
    system, path = resolve(location)
    with system.open(path, "rb") as stream:
        packed = stream.read(2) == b"\x1f\x8b"
        stream.seek(0)
        yield cast(IO[bytes], _BoundedGzip(fileobj=stream)) if packed else stream


def as_text(stream: IO[bytes], settings: FileSettings) -> IO[str]:
    """Bytes as text in the configured encoding, without a byte-order mark, and with line ends as they are."""
    return io.TextIOWrapper(stream, "utf-8-sig" if settings.encoding == "utf-8" else settings.encoding, newline="")


def read_line(stream: IO[str]) -> str:
    line = stream.readline(MAX_LINE_CHARACTERS + 1)
    if len(line) > MAX_LINE_CHARACTERS:
        raise InputError(f"a line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters.")
    return line


def refuse_expansion(packed: int, unpacked: int) -> None:
    """Refuse data that unpacks to far more than any table does."""
    if unpacked > max(SUSPECT_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"it unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
            "If it is a real table, pass it as uncompressed CSV."
        )


class _BoundedGzip(gzip.GzipFile):
    def read1(self, size: int = -1) -> bytes:
        return self._checked(super().read1(size))

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return b"".join(iter(lambda: self.read(2**24), b""))
        return self._checked(super().read(size))

    def _checked(self, data: bytes) -> bytes:
        refuse_expansion(cast(Any, self.fileobj).tell(), self.tell())
        return data
