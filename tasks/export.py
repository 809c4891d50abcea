"""Writing the augmented source as a table."""

from pathlib import Path

import pandas as pd

from dagan.tasks.cache.store import Entry
from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source
from dagan_core.scoring.sites import SITE_COLUMN
from dagan_core.tables.spelling import spell
from dagan_core.tables.writing import write_table


def export_augmented(source: Entry, augmented: dict[str, Entry], out: Path) -> tuple[int, dict[str, float]]:
    """Write one copy for each target. Returns the number of rows, and each target's two-sample AUC."""
    rows, frames, scores = source.load(Source.load), [], {}
    for name, entry in augmented.items():
        copies = entry.load(Augmented.load)
        frame = copies.frame(rows)
        for column in rows.schema.columns:
            if column.style.clock or column.style.limits:
                frame[column.name] = spell(column, frame[column.name])
            elif column.kind == "boolean" or column.integer:
                frame[column.name] = (
                    frame[column.name].round().astype("boolean" if column.kind == "boolean" else "Int64")
                )
        frames.append(frame.assign(**{SITE_COLUMN: name}) if len(augmented) > 1 else frame)
        scores[name] = copies.two_sample_auc
    write_table(pd.concat(frames, ignore_index=True), out)
    return sum(map(len, frames)), scores
