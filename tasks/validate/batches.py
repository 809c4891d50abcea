"""The stages that derive the source's expectation suite, and check one batch against it."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from dagan.expectations.verdict import Verdict
from dagan.tasks.cache.stage import stage
from dagan.tasks.cache.store import Entry
from dagan.tasks.runtime.files import InputFile
from dagan.tasks.validate.source import SourceFacts
from dagan_core.scoring.errors import InputError
from dagan_core.tables.files import open_bytes, prefix_errors
from dagan_core.tables.settings import TableSettings

if TYPE_CHECKING:
    import pandas as pd

    from dagan_core.scoring.schema import Schema

SUITE = "suite.json"
ROWS = "rows.parquet"


class CheckedFile(BaseModel):
    """The verdict on a batch. It does not name the file, so it holds for any copy.

    A file that is `only_labels` has labels for rows of other batches, and no rows of its own.
    """

    verdict: Verdict
    labelled_rows: int = 0
    only_labels: bool = False


@stage("Derive expectations", by_content=True)
def derive_suite(folder: Path, source: Entry) -> None:
    """Derive from the source what every batch is expected to be like."""
    from dagan.expectations import suite
    from dagan_core.data.datasets import Source

    rows = source.load(Source.load)
    (folder / SUITE).write_text(json.dumps(suite.derive_suite(rows.rows, rows.schema), indent=2), encoding="utf-8")


@stage("Read expectations", by_content=True)
def read_suite(folder: Path, file: InputFile) -> None:
    """Take the user's own suite in place of a derived one."""
    from dagan.expectations import suite

    with prefix_errors(file.location), open_bytes(file.location) as stream:
        try:
            edited = json.load(stream)
        except ValueError as error:
            raise InputError(f"the suite is not valid JSON: {error}.") from None
        suite.load_suite(edited)
    (folder / SUITE).write_text(json.dumps(edited, indent=2), encoding="utf-8")


@stage("Validate", by_content=True)
def check_batch(
    folder: Path, source: Entry, suite: Entry, file: InputFile, settings: TableSettings, as_labels: bool
) -> CheckedFile:
    """Run the suite on a batch, and store its rows if it passes. One that cannot be read is rejected too."""
    from dagan.expectations import checking
    from dagan_core.data.late_labels import holds_only_labels, keys_and_labels, read_late_labels
    from dagan_core.tables.reading import read_table

    schema = schema_of(source)
    try:
        frame = read_table(file.location, settings)
        if only_labels := as_labels or holds_only_labels(frame, schema):
            rows, verdict = read_late_labels(frame, schema, by_position=as_labels), Verdict(accepted=True, rows=0)
    except InputError as error:
        cause = str(error).removeprefix(f"{file.location}: ")
        return CheckedFile(verdict=Verdict(accepted=False, rows=0, cause=cause))
    if not only_labels:
        checked = checking.check_batch(frame, schema, json.loads(suite.read(SUITE)))
        if not (verdict := checked.verdict).accepted:
            return CheckedFile(verdict=verdict)
        rows = checked.rows[schema.names].assign(**keys_and_labels(frame, schema))
    rows.to_parquet(folder / ROWS, index=False, write_statistics=False)
    labelled = rows[schema.label.name].count() if schema.label and schema.label.name in rows else 0
    return CheckedFile(verdict=verdict, labelled_rows=labelled, only_labels=only_labels)


def schema_of(source: Entry) -> "Schema":
    from dagan_core.scoring.schema import Schema

    return Schema.from_dict(source.result(SourceFacts).layout)


def rows_of(batch: Entry) -> "pd.DataFrame":
    """The rows of an accepted batch: its coerced features, and any keys and labels as text."""
    import pandas as pd

    return batch.load(lambda folder: pd.read_parquet(folder / ROWS))
