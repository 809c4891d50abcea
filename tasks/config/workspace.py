"""The home and the config file, which a command or a flow finds once and hands down."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from dagan.tasks.config.file import Config, anchored, read_config
from dagan.tasks.config.privacy import uses_remote_server
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.runtime.home import Home
from dagan_core.settings import checked

HOME_VARIABLE, CONFIG_VARIABLE = "DAGAN_HOME", "DAGAN_CONFIG"

_handed_down: ContextVar["Workspace | None"] = ContextVar("workspace", default=None)


@dataclass(frozen=True)
class Workspace:
    """Where a run keeps its state, and what the machine's operator has configured.

    It is never a flow parameter, because a config file can name code.
    """

    home: Home
    config: Config
    config_file: Path | None = None

    @classmethod
    def open(cls, home: Path | None = None, config: Path | None = None) -> Self:
        """What is not given comes from `DAGAN_HOME` and `DAGAN_CONFIG`, or else is `./.dagan` and no file."""
        root = Path(home or os.environ.get(HOME_VARIABLE) or ".dagan").expanduser().resolve()
        if not (named := config or os.environ.get(CONFIG_VARIABLE)):
            return cls(Home(root), Config())
        file = Path(named).expanduser().resolve()
        configured = read_config(file)
        return cls(Home(root, configured.operations.share_with), configured, file)

    @classmethod
    def of_flow(cls) -> "Workspace":
        """That of the command which started the flow. A deployment's run has no command, and opens its own."""
        return _handed_down.get() or cls.open()

    @contextmanager
    def handed_to_flows(self) -> Iterator[None]:
        """A block whose flows use this workspace."""
        token = _handed_down.set(self)
        try:
            yield
        finally:
            _handed_down.reset(token)

    @property
    def environment(self) -> dict[str, str]:
        """The variables by which another process opens the same workspace."""
        return {HOME_VARIABLE: str(self.home.root), CONFIG_VARIABLE: str(self.config_file or "")}

    @property
    def store_url(self) -> str:
        return self.config.operations.store or str(self.home.root / "cache")

    @property
    def rows_must_stay(self) -> bool:
        """Whether logs and artifacts go to a server outside the home, without the user's leave to send rows there."""
        return uses_remote_server() and not self.config.operations.share_rows

    def settings(self, overrides: dict[str, Any] | None = None) -> RunSettings:
        """The config file's settings, with `overrides` laid over them section by section."""
        values = self.config.model_dump(include=set(RunSettings.model_fields))
        for name, value in (overrides or {}).items():
            is_section = isinstance(value, dict) and isinstance(values.get(name), dict)
            values[name] = values[name] | value if is_section else value
        return anchored(checked(RunSettings, values), Path.cwd())

    def resolve(self, settings: RunSettings) -> RunSettings:
        """A flow's parameter, ready for use. One that names no source is laid over the config file."""
        if settings.source:
            return anchored(settings, Path.cwd()).complete()
        return self.settings(settings.model_dump(exclude_defaults=True)).complete()
