"""The config file: any of a run's settings, and those that only the machine's operator may choose."""

import tomllib
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from pydantic import Field, field_validator

from dagan.tasks.config.estimator import EstimatorSettings
from dagan.tasks.config.settings import RunSettings, Section
from dagan.tasks.runtime.files import absolute
from dagan_core.scoring.errors import InputError
from dagan_core.settings import checked


class Operations(Section):
    """Where the work is done and what may leave the machine. Never a flow parameter."""

    store: str = Field("", description="An fsspec URL for the cache. If empty, `cache` in the home.")
    cache_gb: float = Field(10, ge=0, description="Past this size, the least recently used results are removed.")
    dask: str = Field("", description="The address of a Dask scheduler, whose workers then run the per-target tasks.")
    share_rows: bool = Field(False, description="Allow example rows and quoted cells on a server of the user's own.")
    share_with: str | None = Field(
        None, description="A group that may read the home's registry and models. The home remembers it, until it is ''."
    )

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


def read_config(path: Path) -> Config:
    """The file's settings, with its paths made absolute."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: the config file cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path}: the config file is not valid TOML: {error}.") from None
    config = anchored(checked(Config, values, f"{path}: "), path.parent)
    operations = config.operations.model_copy(update={"store": absolute(config.operations.store, path.parent)})
    return config.model_copy(update={"operations": operations})


S = TypeVar("S", bound=RunSettings)


def anchored(settings: S, folder: Path) -> S:
    """The settings, with relative paths taken from `folder`."""
    paths = {field: absolute(getattr(settings, field), folder) for field in ("source", "inbox", "suite")}
    files = {
        field: [each.model_copy(update={"path": absolute(each.path, folder)}) for each in getattr(settings, field)]
        for field in ("targets", "labels")
    }
    return settings.model_copy(update=paths | files)
