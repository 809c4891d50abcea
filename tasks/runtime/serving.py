"""The record by which other commands find the servers of `dagan serve`."""

from typing import ClassVar, Self

from filelock import Timeout

from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.records import Record


class Serving(Record):
    """Written once the servers answer. An address is empty where `serve` uses a server of the user's."""

    kind: ClassVar[str] = "serve"
    prefect_url: str = ""
    mlflow_url: str = ""

    @classmethod
    def current(cls, home: Home) -> Self:
        """The record if `serve` is running. One that it left when it was killed reads as empty."""
        record = cls.read(home.root)
        if record == cls():
            return record
        try:
            with home.lock("serve").acquire(timeout=0.2):
                return cls()
        except Timeout:
            return record
