"""Scoring a file of any size with the champion."""

import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, count

import pandas as pd
from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from dagan.tasks.registry.loading import champion_of
from dagan.tasks.registry.registry import Registry
from dagan.tasks.runtime import progress
from dagan.tasks.runtime.files import stamps_of
from dagan_core.fitting.cores import available_cores
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.model import Model
from dagan_core.scoring.parsing.headers import list_names
from dagan_core.scoring.sites import UnknownSiteWarning, describe_unknown
from dagan_core.tables.files import prefix_errors
from dagan_core.tables.reading import read_chunks
from dagan_core.tables.settings import TableSettings
from dagan_core.tables.writing import check_writable, write_table

_MOST_WORKERS = 8  # each holds a chunk in memory
_MOST_CHECKED_ROWS = 40_000  # spread over the whole file


class Scored(BaseModel):
    """What was written. `predicted` counts the rows of each class, and `notes` are for the user."""

    name: str
    version: int
    out: str
    rows: int
    predicted: dict[str, int]
    notes: list[str]

    @property
    def headline(self) -> str:
        return f"Scored {self.rows:,} rows with version {self.version} of {self.name}, and wrote them to {self.out}"


def score_file(
    registry: Registry, file: str, out: str, settings: TableSettings, target: str | None = None, check: bool = True
) -> Scored:
    """Write the file's rows, in order and unchanged, with the champion's columns. Memory does not grow with rows.

    `target` is the site of the rows that name none. With `check`, a table that validation would reject is refused.
    """
    check_writable(out, settings)
    champion, chunks = champion_of(registry), read_chunks(file, settings)
    first = next(chunks)
    with prefix_errors(f"Version {champion.version} of {champion.name}"):
        model = champion.load(first.head)
    renamed = _names_in_the_way(first.columns, ["prediction", *(f"proba_{label}" for label in model.classes)])
    notes = [f'The table\'s own column "{old}" is written as "{new}".' for old, new in renamed.items()]
    predicted, unknown_sites, sample = Counter[str](), Counter[str](), _EvenSample(_MOST_CHECKED_ROWS)

    def score(chunk: pd.DataFrame) -> pd.DataFrame:
        with prefix_errors(file):
            answers = model.predict_frame(chunk, target) if isinstance(model, Model) else model.predict_frame(chunk)
        return chunk.rename(columns=renamed).assign(**answers)

    def watched() -> Iterator[pd.DataFrame]:
        for chunk in chain([first], chunks):
            if isinstance(model, Model):
                sample.add(chunk)
                unknown_sites.update(model.unknown_sites(chunk, target))
            yield chunk

    def scored() -> Iterator[pd.DataFrame]:
        # A user's own model may not be safe to call from two threads.
        workers = min(available_cores(), _MOST_WORKERS) if isinstance(model, Model) else 1
        for chunk in _side_by_side(score, watched(), workers):
            predicted.update({str(label): rows for label, rows in chunk["prediction"].value_counts().items()})
            yield chunk
        # Only now, because a part of a sorted table is unlike the whole. The output is not yet in its place.
        if check and isinstance(model, Model):
            with prefix_errors(file):
                model.schema.check(sample.rows)

    with progress.step("Score"), warnings.catch_warnings(action="ignore", category=UnknownSiteWarning):
        write_table(scored(), out)
    if not isinstance(model, Model):
        notes += [f'This model knows no sites, so "{target}" changes nothing.'] * bool(target)
    else:
        notes += [describe_unknown(unknown_sites, model.sites)] if unknown_sites else []
        if absent := model.schema.absent(first):
            notes.append(f"The table lacks {list_names(absent, most=50)}, so those were taken as missing in every row.")
    place = {"name": champion.name, "version": champion.version, "out": out}
    return Scored(**place, rows=predicted.total(), predicted=predicted, notes=notes)


def require_own_output(out: str) -> None:
    """Refuse to replace a file, unless it holds earlier predictions."""
    if not stamps_of(out):
        return
    with suppress(InputError):
        columns = [str(name) for name in next(read_chunks(out, TableSettings())).columns]
        if "prediction" in columns and any(name.startswith("proba_") for name in columns):
            return
    raise InputError(f"{out} exists, and holds no earlier predictions. Give another name, or allow it to be replaced.")


def _names_in_the_way(columns: Iterable[str], outputs: list[str]) -> dict[str, str]:
    """New names for the user's columns that outputs would replace. An earlier output has them all, and loses them."""
    taken, renamed = set(columns), {}
    for name in [] if taken.issuperset(outputs) else sorted(taken.intersection(outputs)):
        renamed[name] = next(new for n in count(1) if (new := f"{name}{'_original' * n}") not in taken)
    return renamed


class _EvenSample:
    """Every n-th row of the chunks, where n doubles whenever there would be more than `most`."""

    def __init__(self, most: int) -> None:
        self._most, self._step, self._parts = most, 1, list[pd.DataFrame]()

    @property
    def rows(self) -> pd.DataFrame:
        return pd.concat(self._parts)

    def add(self, chunk: pd.DataFrame) -> None:
        # Taken by position, the rows are a copy, and do not keep the chunk in memory.
        self._parts.append(chunk.take(range(0, len(chunk), self._step)))
        while sum(map(len, self._parts)) > self._most:
            rows, self._step = self.rows, 2 * self._step
            self._parts = [rows.take(range(0, len(rows), 2))]


def _side_by_side(
    score: Callable[[pd.DataFrame], pd.DataFrame], chunks: Iterable[pd.DataFrame], workers: int
) -> Iterator[pd.DataFrame]:
    """The scored chunks in order. Each gets one core, because the threads of BLAS and LightGBM hinder each other."""
    pending: deque[Future[pd.DataFrame]] = deque()
    with threadpool_limits(1), ThreadPoolExecutor(workers, initializer=threadpool_limits, initargs=(1,)) as pool:
        for chunk in chunks:
            pending.append(pool.submit(score, chunk))
            if len(pending) > workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
