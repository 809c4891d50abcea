"""The home's record of each batch that a model has been offered, and what became of it."""

from datetime import UTC, datetime
from typing import ClassVar

from pydantic import BaseModel, Field

from dagan.tasks.config.settings import RunSettings
from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.records import Record


class Rejected(BaseModel):
    """A batch that was left out."""

    target: str
    file: str
    cause: str


class BatchRecord(BaseModel):
    """The verdict on a file's `content` under the `rules` of one schema and suite. `stamp` is its size and time."""

    target: str
    file: str
    stamp: str
    content: str
    rules: str
    accepted: bool
    cause: str
    rows: int
    labelled_rows: int
    only_labels: bool = False
    seen: datetime | None = None


class BatchLog(Record):
    """One record for each file of each target, in order of arrival."""

    kind: ClassVar[str] = "batches"
    model: str = ""
    batches: list[BatchRecord] = Field(default_factory=list)

    def enter(self, records: list[BatchRecord]) -> list[BatchRecord]:
        """Add or renew records, and return those whose verdict is news. A file with new content arrives anew."""
        known = {(record.target, record.file): record for record in self.batches}
        news = []
        for record in records:
            before = known.get((record.target, record.file))
            if before and before.content != record.content:
                del known[record.target, record.file]
                before = None
            known[record.target, record.file] = record.model_copy(
                update={"seen": before.seen if before else datetime.now(UTC)}
            )
            if before is None or before.accepted != record.accepted:
                news.append(record)
        self.batches = list(known.values())
        return news


def with_known_name(home: Home, settings: RunSettings) -> RunSettings:
    """A model that is named after its label stays one model, however the label is typed."""
    if settings.name or not settings.label or home.records(settings.model).exists():
        return settings
    for folder in sorted(home.root.glob("models/*")):
        from dagan_core.scoring.parsing.headers import header_key  # it imports pandas, which a first run need not await

        if (known := BatchLog.read(folder).model) and header_key(known) == header_key(settings.model):
            return settings.model_copy(update={"name": known})
    return settings
