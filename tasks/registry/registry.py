"""One registered model: its versions, and the aliases that say which is champion and which awaits approval."""

import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar
from urllib.parse import urlsplit

from filelock import BaseFileLock
from pydantic import BaseModel

from dagan.tasks.config.settings import check_model_name
from dagan.tasks.registry.client import ABSENT, connect, has_registry, is_server
from dagan.tasks.runtime.home import Home
from dagan_core.scoring.errors import InputError

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion, RegisteredModel

T = TypeVar("T")
Alias = Literal["champion", "challenger"]
Kind = Literal["classifier", "imputer"]

_PREFIX = "dagan."
_UPLOADED = "mlflow-artifacts:"
_LONGEST_TAG = 5000


class Version(BaseModel):
    """A version and its tags. Those that a user registered have no `key`, and only the tags that DAGAN added.

    `key` is the cache key of what was trained. `compared_with` was champion when the gate last judged this version,
    `replaced` was champion until it was `promoted`, and `withdrawn` says how a person took the alias away from it.
    """

    version: int
    created: datetime
    run_id: str | None = None
    key: str | None = None
    outcome: str | None = None
    reason: str | None = None
    compared_with: int | None = None
    promoted: datetime | None = None
    replaced: int | None = None
    withdrawn: str | None = None
    targets: str | None = None

    @classmethod
    def of(cls, stored: "ModelVersion") -> "Version":
        tags = {name.removeprefix(_PREFIX): text for name, text in stored.tags.items() if name.startswith(_PREFIX)}
        facts = {
            "version": stored.version,
            "created": datetime.fromtimestamp(stored.creation_timestamp / 1000, UTC),
            "run_id": stored.run_id or None,
        }
        return cls.model_validate({name: text for name, text in tags.items() if text} | facts)


class Registry:
    """The versions of the model called `name`."""

    def __init__(self, home: Home, name: str) -> None:
        self.home, self.name, self.client = home, check_model_name(name), connect(home)

    @classmethod
    def existing(cls, home: Home, name: str, imputers: bool = False) -> "Registry":
        """The classifier called `name`, or the only one if no name is given. With `imputers`, one of those will do."""
        names = registered_names(home, "classifier")
        if imputers and name not in names and (name or not names):
            names += registered_names(home, "imputer")
        if not names:
            raise InputError(f"No model is registered in {home.root}. Train one with `dagan run`, or give --home.")
        if name in names or (not name and len(names) == 1):
            return cls(home, name or names[0])
        problem = f'No model is called "{name}"' if name else "There are several models"
        raise InputError(f"{problem}. Choose one with --name: {', '.join(names)}.")

    @classmethod
    def of_kind(cls, home: Home, name: str, kind: Kind) -> "Registry":
        """The model called `name`, new or not. Classifiers and imputers are never mixed under one name."""
        registry = cls(home, name)
        model = cls._if_present(lambda: registry.client.get_registered_model(name))
        if model and (found := _kind_of(model)) != kind:
            raise InputError(f'"{name}" is the name of a registered {found}. Choose another with --name.')
        return registry

    def lock(self) -> BaseFileLock:
        """Hold this from reading an alias until moving it: the registry has no compare-and-swap."""
        return self.home.lock("registry", self.name)

    def versions(self) -> list[Version]:
        """All versions, oldest first."""
        return self._search("")

    def find(self, key: str) -> Version | None:
        """The version that was registered for a cache key."""
        return next(iter(self._search(f" and tags.`{_PREFIX}key` = '{key}'")), None)

    def get(self, version: int) -> Version:
        found = self._if_present(lambda: self.client.get_model_version(self.name, str(version)))
        if found is None:
            raise InputError(f'The model "{self.name}" has no version {version}. `dagan status` lists its versions.')
        return Version.of(found)

    def get_alias(self, alias: Alias) -> int | None:
        """The version that an alias points to."""
        model = self._if_present(lambda: self.client.get_registered_model(self.name))
        return int(model.aliases[alias]) if model and alias in model.aliases else None

    def is_settled(self, version: Version) -> bool:
        """Whether the gate has no more to say of a version: it is champion, or a person withdrew it."""
        return bool(version.withdrawn) or self.get_alias("champion") == version.version

    def set_alias(self, alias: Alias, version: int | None) -> None:
        if version is not None:
            self.client.set_registered_model_alias(self.name, alias, str(version))
        elif self.get_alias(alias) is not None:
            self.client.delete_registered_model_alias(self.name, alias)

    def tag(self, version: int, **tags: object) -> None:
        for name, text in _as_tags(tags).items():
            self.client.set_model_version_tag(self.name, str(version), name, text)

    def add(self, model_folder: Path, run_id: str, kind: Kind, description: str, **tags: object) -> Version:
        """Upload a saved MLflow model, then create its version and tags in one step, so that none is ever half made."""
        from mlflow.entities import LoggedModelOutput

        if self._if_present(lambda: self.client.get_registered_model(self.name)) is None:
            self.client.create_registered_model(self.name, tags=_as_tags({"kind": kind}))
        experiment = self.client.get_run(run_id).info.experiment_id
        logged = self.client.create_logged_model(experiment, name=kind, source_run_id=run_id)
        self.client.log_model_artifacts(logged.model_id, str(model_folder))
        self.client.finalize_logged_model(logged.model_id, "READY")
        self.home.protect()  # so that a group that shares the home can read the files before any alias leads to them
        self.client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
        created = self.client.create_model_version(
            self.name,
            logged.artifact_location,
            run_id,
            tags=_as_tags(tags),
            description=description,
            model_id=logged.model_id,
        )
        return Version.of(created)

    def load(self, version: int, loader: Callable[[Path], T]) -> T:
        """Call `loader` on a local folder that holds the version's MLflow model. It may be gone afterwards."""
        from mlflow.artifacts import download_artifacts

        uri = self.client.get_model_version_download_uri(self.name, str(version))
        if uri.startswith(_UPLOADED) and not is_server(self.client.tracking_uri):
            # A user uploaded it through the MLflow server of `dagan serve`, which keeps it in the home.
            uri = (self.home.root / "mlartifacts").as_uri() + urlsplit(uri).path
        with tempfile.TemporaryDirectory() as scratch:
            return loader(Path(download_artifacts(uri, dst_path=scratch, tracking_uri=self.client.tracking_uri)))

    def _search(self, condition: str) -> list[Version]:
        found = _every_page(partial(self.client.search_model_versions, f'name = "{self.name}"{condition}'))
        return sorted(map(Version.of, found), key=lambda version: version.version)

    @staticmethod
    def _if_present(fetch: Callable[[], T]) -> T | None:
        from mlflow.exceptions import MlflowException

        try:
            return fetch()
        except MlflowException as error:
            if error.error_code == ABSENT:
                return None
            raise


def registered_names(home: Home, kind: Kind) -> list[str]:
    if not has_registry(home):
        return []
    return [model.name for model in _every_page(connect(home).search_registered_models) if _kind_of(model) == kind]


def _every_page(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page


def _kind_of(model: "RegisteredModel") -> str:
    """A model that a user registered counts as a classifier."""
    return str(model.tags.get(f"{_PREFIX}kind", "classifier"))


def _as_tags(tags: dict[str, object]) -> dict[str, str]:
    return {_PREFIX + name: "" if value is None else str(value)[:_LONGEST_TAG] for name, value in tags.items()}
