"""How other commands find the home's servers, and the password that those ask for."""

import secrets
from pathlib import Path
from typing import ClassVar, Self

from filelock import Timeout

from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.records import Record, write_private

USER = "dagan"


def password_file(home: Home) -> Path:
    return home.root / "password"


def password(home: Home) -> str:
    """The password of the home's servers, generated when it is first needed."""
    file = password_file(home)
    with home.lock("password"):
        if not (file.exists() and file.read_text(encoding="utf-8").strip()):
            write_private(file, f"{secrets.token_hex(16)}\n")
        return file.read_text(encoding="utf-8").strip()


def credentials(home: Home) -> str:
    """The user name and the password, as HTTP's basic authentication and Prefect's settings write them."""
    return f"{USER}:{password(home)}"


def is_same_server(url: str, own: str) -> bool:
    """Whether a URL that the user set leads to `own`, an address of `dagan serve`."""
    return bool(own) and f"{url}/".replace("//localhost:", "//127.0.0.1:").startswith(f"{own}/")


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
