"""Turning a function that fills a folder into a cached Prefect task.

Prefect's own cache would hit on a result whose files are gone or damaged, so the store is the cache: a task whose
entry is intact ends in the state `Cached` without running.
"""

import importlib
import threading
from collections.abc import Callable, Set
from pathlib import Path
from typing import Any

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.states import Completed, State
from pydantic import BaseModel

from dagan.tasks.cache.code_version import code_digest, imported_by
from dagan.tasks.cache.store import Entry, Store
from dagan.tasks.config.privacy import withholding_cells
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.runtime import progress
from dagan.tasks.runtime.digests import digest_of
from dagan.tasks.runtime.files import InputFile
from dagan_core.settings import MethodSettings

StageFunction = Callable[..., BaseModel | None]
Pending = PrefectFuture[Entry]

CACHED = "Cached"
# Two threads that import one large package at once can each see half of it.
_importing = threading.Lock()


class Stage:
    """A function of a folder to fill and of its inputs: settings, plain values, and things with an `identity`.

    Its key is a digest of those inputs and of the code that its module imports. With `by_content`, later stages are
    keyed on what it stored rather than on its key, so a change that leaves its result alone goes no further.
    `reads` names the training settings that it uses. It is given the others at their defaults, so that changing them
    does not run it again.
    """

    def __init__(self, function: StageFunction, title: str, by_content: bool, reads: Set[str] | None) -> None:
        self.function, self.title, self.by_content, self.reads = function, title, by_content, reads
        self.name = function.__name__.replace("_", "-")
        self.__module__, self.__doc__ = function.__module__, function.__doc__

    def __reduce__(self) -> str:
        # Dask's workers import the stage instead of receiving its code.
        return self.function.__name__

    def __call__(self, workspace: Workspace, *inputs: Any, about: str = "") -> Entry:
        """Run as a task in this process, and wait. `about` names the target or file, for people only."""
        state = self._task(about)(*self._arguments(workspace, about, inputs), return_state=True)
        entry: Entry = state.result()
        return entry

    def submit(self, workspace: Workspace, *inputs: Any, about: str = "") -> Pending:
        """Run as a task on the flow's task runner. Inputs may be pending."""
        return self._task(about).submit(*self._arguments(workspace, about, inputs))

    def key(self, *inputs: Any) -> str:
        return digest_of([self.name, code_digest(self.__module__), _identify(inputs)])

    def stored(self, store: Store, *inputs: Any) -> Entry | None:
        """The entry for these inputs, if the store holds it intact."""
        key = self.key(*inputs)
        content = store.check(self.name, key)
        return self._entry(store, key, content) if content else None

    def compute(self, store: Store, *inputs: Any, about: str = "") -> Entry:
        """Run the function and store its result, outside Prefect."""
        with progress.step(self.describe(about)):
            self.import_code()
            key = self.key(*inputs)
            return self._entry(store, key, store.write(self.name, key, lambda folder: self._fill(folder, inputs)))

    def import_code(self) -> None:
        with _importing:
            for module in imported_by(self.__module__):
                importlib.import_module(module)

    def describe(self, about: str) -> str:
        return f"{self.title}: {about}" if about else self.title

    def _arguments(self, workspace: Workspace, about: str, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        read = (_only(each, self.reads) if self.reads and isinstance(each, MethodSettings) else each for each in inputs)
        return self, about, Store(workspace.store_url), workspace.rows_must_stay, *read

    def _fill(self, folder: Path, inputs: tuple[Any, ...]) -> BaseModel | None:
        import pyarrow

        result = self.function(folder, *inputs)
        # Arrow keeps what it frees, which after a large table is most of the process's memory.
        pyarrow.default_memory_pool().release_unused()
        for file in inputs:
            if isinstance(file, InputFile):
                file.confirm_unchanged()
        return result

    def _entry(self, store: Store, key: str, content: str) -> Entry:
        return Entry(store.locate(self.name, key), content if self.by_content else key)

    def _task(self, about: str) -> Task[..., Any]:
        # Prefect would take braces in a plain string for fields to fill in.
        title = self.describe(about)
        return _run.with_options(name=self.name, description=self.__doc__, task_run_name=lambda: title)


def stage(title: str, by_content: bool = False, reads: Set[str] | None = None) -> Callable[[StageFunction], Stage]:
    """Make a `Stage` of a function. Its module should import heavy code inside the function."""
    return lambda function: Stage(function, title, by_content, reads)


def finished(pending: dict[str, Pending]) -> dict[str, Entry]:
    """Wait for submitted stages, and raise the first failure."""
    return {name: each.result() for name, each in pending.items()}


def was_computed(pending: Pending) -> bool:
    """Whether a submitted stage ran, rather than being taken from the cache."""
    pending.wait()
    return pending.state.name != CACHED


@task(cache_policy=NO_CACHE, persist_result=False)
def _run(stage: Stage, about: str, store: Store, private: bool, *inputs: Any) -> State[Entry]:
    if entry := stage.stored(store, *inputs):
        return Completed(name=CACHED, data=entry)
    with withholding_cells(private, stage.describe(about)):
        return Completed(data=stage.compute(store, *inputs, about=about))


def _only(settings: MethodSettings, names: Set[str]) -> MethodSettings:
    # Only the search of effort `best` has a time limit.
    return MethodSettings(
        **settings.model_dump(include=set(names) - ({"time_limit"} if settings.effort != "best" else set()))
    )


def _identify(value: Any) -> Any:
    if hasattr(value, "identity"):
        return value.identity
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, dict):
        return [[name, _identify(item)] for name, item in value.items()]
    if isinstance(value, list | tuple):
        return [_identify(item) for item in value]
    return value
