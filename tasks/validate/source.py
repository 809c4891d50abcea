"""The stage that reads the source."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from dagan.tasks.cache.stage import stage
from dagan.tasks.cache.store import Entry
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.registry.loading import champions_rule
from dagan.tasks.runtime.files import InputFile
from dagan_core.tables.settings import TableSettings

if TYPE_CHECKING:
    import pandas as pd


class SourceFacts(BaseModel):
    """What later stages and the report need of the source without loading its rows. `layout` is its schema.

    `copies` are rows that repeat another, and were left out. `rule` is the `SplitRule` that gave the rest their parts.
    """

    rows: int
    unlabelled_rows: int
    ignored: dict[str, str]
    layout: dict[str, object]
    copies: int = 0
    rule: dict[str, Any] | None = None


@dataclass(frozen=True)
class SourceEntry(Entry):
    """The stored source, with where to read its raw rows again: a champion's holdout is found from those."""

    file: InputFile
    settings: TableSettings

    def raw_rows(self) -> "pd.DataFrame":
        from dagan_core.tables.reading import read_table

        frame = read_table(self.file.location, self.settings)
        self.file.confirm_unchanged()
        return frame


def prepare_source(workspace: Workspace, settings: RunSettings) -> SourceEntry:
    """The source, split by the champion's rule, so that neither it nor the candidate trains on the holdout."""
    file = InputFile.at(settings.source)
    entry = read_source(workspace, file, settings.label, settings.table)
    rule = champions_rule(workspace.home, settings.model)
    if rule is not None and rule != entry.result(SourceFacts).rule:
        entry = split_like_champion(workspace, file, settings.label, settings.table, rule)
    return SourceEntry(entry.url, entry.identity, file, settings.table)


@stage("Read the source", by_content=True)
def read_source(folder: Path, file: InputFile, label: str, settings: TableSettings) -> SourceFacts:
    """Read the labelled table, and infer the type of each column."""
    return _store(folder, file, label, settings, None)


@stage("Split the source like the champion's", by_content=True)
def split_like_champion(
    folder: Path, file: InputFile, label: str, settings: TableSettings, rule: dict[str, Any]
) -> SourceFacts:
    """Read the labelled table, and hold out the rows that the champion held out."""
    return _store(folder, file, label, settings, rule)


def _store(
    folder: Path, file: InputFile, label: str, settings: TableSettings, rule: dict[str, Any] | None
) -> SourceFacts:
    from dagan_core.data.inferred_source import infer_source
    from dagan_core.data.split_rule import SplitRule
    from dagan_core.tables.files import prefix_errors
    from dagan_core.tables.reading import read_table

    with prefix_errors(file.location):
        frame = read_table(file.location, settings)
        source = infer_source(frame, label, settings, inherited=SplitRule.from_dict(rule) if rule else None)
    source.save(folder)
    return SourceFacts(
        rows=len(source.rows),
        unlabelled_rows=int((~source.labelled).sum()),
        ignored=source.schema.ignored,
        layout=source.schema.to_dict(),
        copies=len(frame) - len(source.rows),
        rule=source.rule,
    )
