"""Telling whoever started a run how far its stages have come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Called with a step's title and the share of it that is done.
Listener = Callable[[str, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_title: ContextVar[str] = ContextVar("title", default="")


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of steps in this process to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def step(title: str) -> Iterator[None]:
    """Report the start and the end of a step."""
    token = _title.set(title)
    try:
        reporter()(0.0)
        yield
        reporter()(1.0)
    finally:
        _title.reset(token)


def reporter() -> Callable[[float], None]:
    """A function, safe to call from any thread, that reports the share done of the current step."""
    listener, title = _listener.get(), _title.get()
    return lambda share: listener(title, share) if listener else None
