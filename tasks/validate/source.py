"""The stage that reads the source."""

from pathlib import Path

from pydantic import BaseModel

from dagan.tasks.cache.stage import stage
from dagan.tasks.runtime.files import InputFile
from dagan_core.tables.settings import TableSettings


class SourceFacts(BaseModel):
    """What later stages and the report need of the source without loading its rows. `layout` is its schema."""

    rows: int
    unlabelled_rows: int
    ignored: dict[str, str]
    layout: dict[str, object]


@stage("Read the source", by_content=True)
def read_source(folder: Path, file: InputFile, label: str, settings: TableSettings) -> SourceFacts:
    """Read the labelled table, and infer the type of each column."""
    from dagan_core.data.datasets import UNLABELLED, Source
    from dagan_core.tables.files import prefix_errors
    from dagan_core.tables.inference import infer_schema
    from dagan_core.tables.reading import read_table

    with prefix_errors(file.location):
        frame = read_table(file.location, settings)
        schema = infer_schema(frame, label, settings)
        source = Source.prepare(frame, schema)
    source.save(folder)
    unlabelled = int((source.labels == UNLABELLED).sum())
    return SourceFacts(rows=len(frame), unlabelled_rows=unlabelled, ignored=schema.ignored, layout=schema.to_dict())
