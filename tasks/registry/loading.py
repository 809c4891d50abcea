"""Loading a registered version with the installed code, whether DAGAN registered it or a user did."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dagan.tasks.registry.client import has_registry
from dagan.tasks.registry.packaging import STORED_MODEL
from dagan.tasks.registry.registry import Registry
from dagan.tasks.runtime.digests import digest_of
from dagan.tasks.runtime.home import Home
from dagan_core.scoring.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from dagan.tasks.registry.user_model import UserModel
    from dagan_core.evaluation.provenance import Provenance
    from dagan_core.scoring.model import Model


@dataclass(frozen=True)
class RegisteredVersion:
    """A reference to a version. Its `identity` tells it from one of the same number in another registry."""

    home: Home
    name: str
    version: int
    identity: str

    @classmethod
    def of(cls, registry: Registry, version: int) -> "RegisteredVersion":
        identity = digest_of([registry.name, version, str(registry.get(version).created)])
        return cls(registry.home, registry.name, version, identity)

    def load(self, sample: Callable[[], "pd.DataFrame"]) -> "Model | UserModel":
        """`sample` gives a few rows, from whose scores a user's model shows its classes."""
        return Registry(self.home, self.name).load(self.version, lambda folder: _load(folder, sample))

    def provenance(self) -> "Provenance | None":
        """What the version learnt from. That of a user's own model is not known."""
        return Registry(self.home, self.name).load(self.version, _provenance)


def champions_rule(home: Home, name: str) -> dict[str, Any] | None:
    """The `SplitRule` of the champion, if there is one and its rule is known."""
    if not has_registry(home) or (champion := (registry := Registry(home, name)).get_alias("champion")) is None:
        return None
    provenance = registry.load(champion, _provenance)
    return provenance.model_dump(mode="json")["rule"] if provenance else None


def champion_of(registry: Registry) -> RegisteredVersion:
    champion = registry.get_alias("champion")
    if champion is None:
        raise InputError(f'The model "{registry.name}" has no champion. `dagan promote` gives it one.')
    return RegisteredVersion.of(registry, champion)


def _provenance(folder: Path) -> "Provenance | None":
    from dagan_core.evaluation.provenance import Provenance

    return Provenance.load(folder / STORED_MODEL) if (folder / STORED_MODEL / "model.json").is_file() else None


def _load(folder: Path, sample: Callable[[], "pd.DataFrame"]) -> "Model | UserModel":
    from dagan.tasks.registry.user_model import UserModel
    from dagan_core.evaluation.predictions import CannotLoad
    from dagan_core.scoring.model import Model

    if not (folder / STORED_MODEL / "model.json").is_file():
        return UserModel.load(folder, sample())
    # A user's estimator may be defined in a module that only this version still holds.
    sys.path.append(str(folder / "code"))
    try:
        return Model.load(folder / STORED_MODEL)
    except InputError as error:
        raise CannotLoad(str(error)) from error
    finally:
        sys.path.remove(str(folder / "code"))
