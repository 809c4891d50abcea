"""Scoring a file of any size with the champion."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import pandas as pd
from pydantic import BaseModel

from dagan.tasks import progress
from dagan.tasks.champion import champion_of
from dagan.tasks.registry import Registry
from dagan_core.tables.files import naming
from dagan_core.tables.reading import read_chunks
from dagan_core.tables.settings import TableSettings
from dagan_core.tables.writing import check_writable, write_table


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
    with naming(f"Version {champion.version} of {champion.name}"):
        model = champion.load(first.head)
    predicted: Counter[str] = Counter()

    def scored() -> Iterator[pd.DataFrame]:
        for chunk in chain([first], chunks):
            with naming(file):
                scores = model.predict_frame(chunk)
            predicted.update({str(label): rows for label, rows in scores["prediction"].value_counts().items()})
            # Scoring an earlier output replaces its predictions.
            yield chunk.assign(**scores)

    with progress.step("Score"):
        write_table(scored(), out)
    return Scored(name=champion.name, version=champion.version, out=out, rows=predicted.total(), predicted=predicted)
