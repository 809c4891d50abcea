"""Scoring a file of any size with the champion."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain

import pandas as pd
from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from dagan.tasks.registry.loading import champion_of
from dagan.tasks.registry.registry import Registry
from dagan.tasks.runtime import progress
from dagan_core.fitting.cores import available_cores
from dagan_core.scoring.model import Model
from dagan_core.tables.files import prefix_errors
from dagan_core.tables.reading import read_chunks
from dagan_core.tables.settings import TableSettings
from dagan_core.tables.writing import check_writable, write_table

_MOST_WORKERS = 8  # each holds a chunk in memory


class Scored(BaseModel):
    """What was written. `predicted` counts the rows of each class."""

    name: str
    version: int
    out: str
    rows: int
    predicted: dict[str, int]

    @property
    def headline(self) -> str:
        return f"Scored {self.rows:,} rows with version {self.version} of {self.name}, and wrote them to {self.out}"


def score_file(registry: Registry, file: str, out: str, settings: TableSettings) -> Scored:
    """Write the file's rows, in order and unchanged, with the champion's columns. Memory does not grow with rows."""
    check_writable(out)
    champion, chunks = champion_of(registry), read_chunks(file, settings)
    first = next(chunks)
    with prefix_errors(f"Version {champion.version} of {champion.name}"):
        model = champion.load(first.head)
    predicted: Counter[str] = Counter()

    def score(chunk: pd.DataFrame) -> pd.DataFrame:
        with prefix_errors(file):
            # Scoring an earlier output replaces its predictions.
            return chunk.assign(**model.predict_frame(chunk))

    def scored() -> Iterator[pd.DataFrame]:
        # A user's own model may not be safe to call from two threads.
        workers = min(available_cores(), _MOST_WORKERS) if isinstance(model, Model) else 1
        for chunk in _side_by_side(score, chain([first], chunks), workers):
            predicted.update({str(label): rows for label, rows in chunk["prediction"].value_counts().items()})
            yield chunk

    with progress.step("Score"):
        write_table(scored(), out)
    return Scored(name=champion.name, version=champion.version, out=out, rows=predicted.total(), predicted=predicted)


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
