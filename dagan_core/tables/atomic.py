"""Replacing a file in one step, so that a reader or a crash finds the old content or the new, never a part."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield an empty temporary file beside `path`, which replaces `path` if the block ends without an error.

    Missing folders are made. An existing file keeps its permissions, and a symbolic link keeps pointing to it.
    """
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # Hidden, and with no table's suffix, so that an inbox does not take it for a batch.
    partial = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        # The new content of a private file must not be readable while it is written either.
        partial.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def replace_text(path: Path, text: str) -> None:
    """Replace a file's content with `text`, in UTF-8."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")
