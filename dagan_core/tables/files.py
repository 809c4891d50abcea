"""Finding and opening table files, on disk or behind an fsspec URL."""

import gzip
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Any, Literal, cast

import fsspec

from dagan_core.scoring.errors import InputError
from dagan_core.tables.limits import MAX_EXPANSION, MAX_LINE_CHARACTERS, SUSPECT_BYTES
from dagan_core.tables.settings import TableSettings

Location = str | os.PathLike[str]
Format = Literal["text", "parquet", "feather", "json", "workbook"]

FORMATS: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt"), "text"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".feather", ".arrow"), "feather"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook"),
}
GZIP_SUFFIXES = (".gz", ".gzip")


def resolve(location: Location) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system of a location, and its path there. Only `scheme://` makes a URL of it."""
    text = os.fspath(location)
    if "://" not in text:
        return fsspec.filesystem("file"), os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111
    try:
        # A cached listing would hide new batches from a process that runs for days.
        system, path = fsspec.url_to_fs(text, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise InputError(f"{text}: {error}") from error
    return system, path


def suffix_of(location: Location) -> str:
    """The suffix that names the format, in lower case: `.csv` for `a.CSV.gz`."""
    name = PurePosixPath(os.fspath(location).lower())
    return (name.with_suffix("") if name.suffix in GZIP_SUFFIXES else name).suffix


def list_batches(location: Location) -> list[str]:
    """The table files directly in a folder, by name, without hidden, lock and partial files; or the one file given."""
    system, path = resolve(location)
    given = os.fspath(location)
    if not system.isdir(path):
        if not system.exists(path):
            raise InputError(f"{given}: there is no such file or folder.")
        return [given]
    names = (PurePosixPath(entry["name"]).name for entry in system.ls(path, detail=True) if entry["type"] == "file")
    return [
        f"{given.rstrip('/')}/{name}"
        for name in sorted(names)
        if suffix_of(name) in FORMATS and not name.lower().startswith((".", "~", "_", "readme."))
    ]


@contextmanager
def prefix_errors(location: Location) -> Iterator[None]:
    """Put the file's name before the message of any refusal inside the block, unless it is there already."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(os.fspath(location).rstrip("/")):
            raise
        raise InputError(f"{os.fspath(location)}: {error}") from error


@contextmanager
def open_bytes(location: Location) -> Iterator[IO[bytes]]:
    """A file's bytes, unpacked if it is gzip."""
    system, path = resolve(location)
    with system.open(path, "rb") as stream:
        packed = stream.read(2) == b"\x1f\x8b"
        stream.seek(0)
        yield cast(IO[bytes], _BoundedGzip(fileobj=stream)) if packed else stream


def as_text(stream: IO[bytes], settings: TableSettings) -> IO[str]:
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
