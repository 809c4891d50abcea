"""The config file: any of a run's settings, and those that only the machine's operator may choose."""

import os
import tomllib
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError, field_validator

from dagan.tasks.cache.store import Store
from dagan.tasks.config.estimator import EstimatorSettings
from dagan.tasks.config.settings import RunSettings, Section
from dagan.tasks.runtime.files import absolute
from dagan.tasks.runtime.home import Home
from dagan_core.scoring.errors import InputError

M = TypeVar("M", bound=BaseModel)

CONFIG_VARIABLE = "DAGAN_CONFIG"


class Operations(Section):
    """Where the work is done and what may leave the machine. Never a flow parameter."""

    store: str = Field("", description="An fsspec URL for the cache. If empty, `cache` in the home.")
    cache_gb: float = Field(10, ge=0, description="Past this size, the least recently used results are removed.")
    dask: str = Field("", description="The address of a Dask scheduler, whose workers then run the per-target tasks.")
    share_rows: bool = Field(False, description="Allow example rows and quoted cells on a server of the user's own.")

    @field_validator("dask")
    @classmethod
    def _require_extra(cls, address: str) -> str:
        if address and not find_spec("prefect_dask"):
            raise ValueError("Dask is not installed. Run: pip install 'dagan[dask]'")
        return address


class Config(RunSettings):
    """Everything that a config file can hold."""

    estimator: EstimatorSettings | None = None
    operations: Operations = Operations()


def current_config() -> Config:
    """The file that `DAGAN_CONFIG` names, with its paths made absolute, or the defaults."""
    if not os.environ.get(CONFIG_VARIABLE):
        return Config()
    path = Path(os.environ[CONFIG_VARIABLE]).expanduser().resolve()
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: the config file cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path}: the config file is not valid TOML: {error}.") from None
    config = _anchored(checked(Config, values, f"{path}: "), path.parent)
    operations = config.operations.model_copy(update={"store": absolute(config.operations.store, path.parent)})
    return config.model_copy(update={"operations": operations})


def current_store() -> Store:
    return Store(current_config().operations.store or str(Home.current().root / "cache"))


def settings_with(overrides: dict[str, Any]) -> RunSettings:
    """The config file's settings, with `overrides` laid over them section by section."""
    values = current_config().model_dump(include=set(RunSettings.model_fields))
    for name, value in overrides.items():
        is_section = isinstance(value, dict) and isinstance(values.get(name), dict)
        values[name] = values[name] | value if is_section else value
    return _anchored(checked(RunSettings, values), Path.cwd())


def resolved(settings: RunSettings) -> RunSettings:
    """A flow's parameter, ready for use. One that names no source is laid over the config file."""
    if settings.source:
        return _anchored(settings, Path.cwd()).complete()
    return settings_with(settings.model_dump(exclude_defaults=True)).complete()


def checked(kind: type[M], values: dict[str, Any], where: str = "") -> M:
    """Validate settings, and word the faults for a person."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = (
            f"`{'.'.join(map(str, fault['loc']))}`: "
            + ("there is no such setting" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()
        )
        raise InputError(where + "; ".join(faults).replace("Value error, ", "").rstrip(".") + ".") from None


S = TypeVar("S", bound=RunSettings)


def _anchored(settings: S, folder: Path) -> S:
    paths = {field: absolute(getattr(settings, field), folder) for field in ("source", "inbox", "suite")}
    targets = [target.model_copy(update={"path": absolute(target.path, folder)}) for target in settings.targets]
    return settings.model_copy(update=paths | {"targets": targets})
