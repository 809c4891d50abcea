"""Run a module as `python -m` would, and stop it and its children when the parent process ends, even by SIGKILL.

The parent holds the other end of standard input, which the operating system closes when it dies.
"""

import atexit
import gc
import os
import runpy
import signal
import sys
import threading
import time

GRACE_SECONDS = 10


def _take_pipe() -> int:
    """Move the pipe off standard input. On Windows, importing numpy hangs while a thread is reading that."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


def _stop_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    _end_process_group()


def _end_process_group() -> None:
    """The parent made this process the leader of a group of its own."""
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    # The servers import millions of long-lived objects, which the default threshold scans again and again.
    gc.set_threshold(50_000)
    atexit.register(_end_process_group)
    threading.Thread(target=_stop_with_parent, args=[_take_pipe()], daemon=True).start()
    sys.argv.pop(0)
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
