"""The home's record of each batch that a model has been offered, and what became of it."""

from datetime import UTC, datetime
from typing import ClassVar

from pydantic import BaseModel, Field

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
