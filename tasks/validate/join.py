"""The stage that joins a target's accepted batches."""

from pathlib import Path

from dagan.tasks.cache.stage import stage
from dagan.tasks.cache.store import Entry
from dagan.tasks.validate.batches import batch_rows


@stage("Join batches", by_content=True)
def join_batches(folder: Path, source: Entry, batches: list[Entry], newest_rows: int | None, labelled: bool) -> None:
    """Join the batches, oldest first. Without `labelled`, new labels for the same rows leave the result unchanged."""
    from dagan_core.data.datasets import Source, Target

    encoding, rows = source.load(Source.load_encoding), batch_rows(batches)
    rows = rows.tail(newest_rows) if newest_rows else rows
    Target.prepare(encoding, rows if labelled else rows[encoding.schema.names]).save(folder)
