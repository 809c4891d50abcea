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
_ROWS = "rows.parquet"


class CheckedFile(BaseModel):
    """The verdict on a batch. It does not name the file, so it holds for any copy."""

    verdict: Verdict
    labelled_rows: int = 0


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
def check_batch(folder: Path, source: Entry, suite: Entry, file: InputFile, settings: TableSettings) -> CheckedFile:
    """Run the suite on a batch, and store its rows if it passes. One that cannot be read is rejected too."""
    import pandas as pd

    from dagan.expectations import checking
    from dagan_core.tables.reading import read_table

    schema = schema_of(source)
    try:
        frame = read_table(file.location, settings)
    except InputError as error:
        cause = str(error).removeprefix(f"{file.location}: ")
        return CheckedFile(verdict=Verdict(accepted=False, rows=0, cause=cause))
    checked = checking.check_batch(frame, schema, json.loads(suite.read(SUITE)))
    if not checked.verdict.accepted:
        return CheckedFile(verdict=checked.verdict)

    rows, labelled = checked.rows[schema.names], 0
    if schema.label and schema.label.name in checked.rows:
        labels = schema.label.encode(checked.rows[schema.label.name])
        rows[schema.label.name] = pd.array(schema.label.column.levels, "str").take(labels, allow_fill=True)
        labelled = int((labels >= 0).sum())
    rows.to_parquet(folder / _ROWS, index=False, write_statistics=False)
    return CheckedFile(verdict=checked.verdict, labelled_rows=labelled)


def schema_of(source: Entry) -> "Schema":
    from dagan_core.scoring.schema import Schema

    return Schema.from_dict(source.result(SourceFacts).layout)


def batch_rows(batches: list[Entry]) -> "pd.DataFrame":
    """The rows of accepted batches, one under the other."""
    import pandas as pd

    return pd.concat(
        [batch.load(lambda folder: pd.read_parquet(folder / _ROWS)) for batch in batches], ignore_index=True
    )
