"""Turning an error into one message and an exit status."""

import errno
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from dagan.cli.terminal import printable
from dagan.tasks.runtime.errors import ServiceError
from dagan_core.scoring.errors import InputError

REFUSED, FAILED = 2, 1
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


@contextmanager
def exit_statuses() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        # A message that was kept from a remote server may be shown here in full.
        _leave(REFUSED, getattr(error, "cause", "") or str(error))
    except ServiceError as error:
        _leave(FAILED, str(error))
    except Exception as error:
        _leave(FAILED, _describe(error))


def _describe(error: Exception) -> str:
    # Libraries wrap the error, and `shutil.copytree` keeps only its text.
    if full := [text for text in map(os.strerror, _NO_ROOM) if text in str(error)]:
        return (
            f"The disk is full ({full[0]}). Nothing that was finished is lost. "
            "Free some space, for example with `dagan clean`, and run again."
        )
    if any(type(each).__module__.startswith("botocore.") for each in (error, error.__cause__)):
        return f"S3 cannot be used: {str(error).rstrip('.')}. Check the bucket, the credentials and AWS_ENDPOINT_URL."
    if isinstance(error, MemoryError):
        return "There is not enough memory for these tables. Use a sample of their rows, or a larger machine."
    if isinstance(error, PermissionError):
        return f"{error.filename}: {error.strerror}."
    from dagan.tasks.runtime.home import Home

    summary = f"{type(error).__name__}: {error}"
    try:
        log = Home.current().folder("logs") / "errors.log"
        with log.open("a", encoding="utf-8") as file:
            file.writelines([f"\n{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC\n", *traceback.format_exception(error)])
    except OSError:
        return summary
    return f"{summary}\nThe traceback is in {log}."


def _leave(status: int, message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
