"""Progress bars, tables and JSON. Users' text is never read as markup or as a control sequence."""

import os
import re
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from types import FrameType

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SECONDS_TO_STOP = 3
_INTERRUPTED = 130


def printable(text: str) -> str:
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def say(text: str = "", style: str = "") -> None:
    from rich.console import Console
    from rich.text import Text

    Console(soft_wrap=True).print(Text(printable(text), style))


def warn(text: str) -> None:
    print(f"Note: {printable(text)}", file=sys.stderr)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    say()
    if title:
        say(title, "bold")
    Console(width=None if sys.stdout.isatty() else 160).print(table)


@contextmanager
def working() -> Iterator[None]:
    """Show the steps in progress on a terminal, and keep whatever a library prints off standard output."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

    from dagan.tasks.runtime import progress

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    steps: dict[str, TaskID] = {}

    def show(title: str, share: float) -> None:
        if title not in steps:
            steps[title] = bars.add_task(printable(title), total=None)
        if share > 0:
            bars.update(steps[title], total=1, completed=share, visible=share < 1)

    handler = signal.signal(signal.SIGINT, _interrupt)
    try:
        with redirect_stdout(sys.stderr), bars, progress.listening(show):
            yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """A thread that is training cannot be interrupted. Leaving it is safe: nothing unfinished counts."""

    def leave() -> None:
        print("\x1b[?25h" * sys.stderr.isatty() + "Interrupted.", file=sys.stderr, flush=True)
        os._exit(_INTERRUPTED)

    timer = threading.Timer(_SECONDS_TO_STOP, leave)
    timer.daemon = True
    timer.start()
    raise KeyboardInterrupt
