"""Turning an error into one message and an exit status."""

import errno
import os
import shutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from dagan.cli.terminal import printable
from dagan.tasks.runtime.errors import ServiceError
from dagan.tasks.runtime.permissions import PRIVATE_FILE
from dagan_core.scoring.errors import InputError

if TYPE_CHECKING:
    from dagan.tasks.runtime.home import Home

REFUSED, FAILED = 2, 1
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_MAKE_ROOM = "Nothing that was finished is lost. Free some space, for example with `dagan clean`, and run again."


@contextmanager
def exit_statuses(home: "Home | None" = None) -> Iterator[None]:
    """The traceback of an unforeseen error is kept in the home, if one is known by then."""
    try:
        yield
    except InputError as error:
        # A message that was kept from a remote server may be shown here in full.
        _leave(REFUSED, getattr(error, "cause", "") or str(error))
    except ServiceError as error:
        _leave(FAILED, str(error))
    except Exception as error:
        _leave(FAILED, next(filter(None, map(_foreseen, _causes(error))), "") or _unforeseen(error, home))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those that libraries wrapped in it."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _foreseen(error: BaseException) -> str | None:
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return f"The disk is full ({os.strerror(error.errno)}). {_MAKE_ROOM}"
    if isinstance(error, shutil.Error):
        # It lists each file of a folder with the text of its error, and keeps no error number.
        return f"Files could not be copied, as when the disk is full: {error.args[0][0][-1]}. {_MAKE_ROOM}"
    if (s3 := sys.modules.get("botocore.exceptions")) and any(
        isinstance(each, s3.BotoCoreError | s3.ClientError) for each in (error, error.__cause__)
    ):
        return f"S3 cannot be used: {str(error).rstrip('.')}. Check the bucket, the credentials and AWS_ENDPOINT_URL."
    if isinstance(error, MemoryError):
        return "There is not enough memory for these tables. Use a sample of their rows, or a larger machine."
    if isinstance(error, PermissionError):
        return f"{error.filename}: {error.strerror}."
    return None


def _unforeseen(error: Exception, home: "Home | None") -> str:
    summary = f"{type(error).__name__}: {error}"
    with suppress(OSError, InputError):
        if home:
            log = home.folder("logs") / "errors.log"
            log.touch(PRIVATE_FILE)
            with log.open("a", encoding="utf-8") as file:
                file.writelines([f"\n{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC\n", *traceback.format_exception(error)])
            return f"{summary}\nThe traceback is in {log}."
    return summary


def _leave(status: int, message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
