"""The stages that join a target's accepted batches, without their labels and with them."""

from pathlib import Path

from pydantic import BaseModel

from dagan.tasks.cache.stage import stage
from dagan.tasks.cache.store import Entry
from dagan.tasks.validate.batches import rows_of
from dagan_core.tables.files import prefix_errors

# The joined rows as a table that can be read as a batch again.
TABLE = "table.parquet"


class Joined(BaseModel):
    """`unmatched_labels` counts the ids of late labels that no row has."""

    labelled_rows: int = 0
    unmatched_labels: int = 0


@stage("Join batches", by_content=True)
def join_batches(folder: Path, source: Entry, batches: list[Entry], newest_rows: int | None) -> Joined:
    """Join the batches, oldest first. New labels for the same rows leave the result unchanged."""
    import pandas as pd

    from dagan_core.data.datasets import Source, Target

    encoding, rows = source.load(Source.load_encoding), pd.concat(map(rows_of, batches), ignore_index=True)
    assert encoding.schema.label is not None
    rows = rows.tail(newest_rows or len(rows)).drop(columns=encoding.schema.label.name, errors="ignore")
    Target.prepare(encoding, rows).save(folder)
    rows.to_parquet(folder / TABLE, index=False, write_statistics=False)
    return Joined()


@stage("Join labels", by_content=True)
def join_labelled(
    folder: Path, source: Entry, name: str, files: list[Entry], earlier: list[int], newest_rows: int | None
) -> Joined:
    """Join the batches and their late labels. The files at the positions `earlier` give only their labelled rows."""
    import numpy as np

    from dagan_core.data.datasets import Source, Target
    from dagan_core.data.late_labels import join_labels

    labelled_source = source.load(Source.load)
    schema = labelled_source.schema
    assert schema.label is not None
    with prefix_errors(f'The labels of "{name}"'):
        rows, origins, label_origins, unmatched = join_labels([rows_of(file) for file in files], schema)

    def newest(chosen: np.ndarray) -> np.ndarray:
        return chosen & (chosen[::-1].cumsum()[::-1] <= (newest_rows or len(rows)))

    labelled = newest(rows[schema.label.name].notna().to_numpy())
    used = labelled | newest(~np.isin(origins, earlier))
    rows = rows[used]
    Target.prepare(labelled_source.encoding, rows, label_origins[used]).beside(labelled_source).save(folder)
    rows.to_parquet(folder / TABLE, index=False, write_statistics=False)
    return Joined(labelled_rows=labelled.sum(), unmatched_labels=unmatched)
