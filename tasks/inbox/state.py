"""What the inbox's checks remember: each target's data, what was last trained on, and when to try again."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, Field

from dagan.tasks.runtime.records import Record
from dagan.tasks.validate.batch_log import BatchRecord

if TYPE_CHECKING:
    from dagan_core.profile.drift import Pattern

# Smaller batches are also tested together with those just before them, so that a trickle cannot hide a shift.
_ROWS_FOR_A_TEST = 1000
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=30), timedelta(hours=1)


class WatchedTarget(BaseModel):
    """One folder of the inbox. Batches are named by the digest of their content.

    `pattern` is what new batches are compared with. `due` says why the target needs training, until it has had it.
    """

    examined: list[str] = []
    dropped: list[str] = []
    trained: list[str] = []
    pattern: dict[str, Any] | None = None
    due: str = ""
    last_arrival: datetime | None = None
    silent: bool = False

    def examine(self, batches: list[BatchRecord], pattern_of: Callable[[list[BatchRecord]], "Pattern"]) -> None:
        """Take in the target's accepted batches, oldest first. A shift drops the batches before it."""
        from dagan_core.profile.drift import Pattern, pattern_changed

        batches = _distinct(batches)
        for position, batch in enumerate(batches):
            if batch.content in self.examined:
                continue
            self.examined.append(batch.content)
            if batch.labelled_rows:
                self.due = self.due or "labels arrived"
            if self.pattern is None:
                self.due, self.pattern = "it is a new target", pattern_of([batch]).model_dump(mode="json")
                continue
            untrained = [each for each in batches[:position] if each.content not in (*self.trained, *self.dropped)]
            pooled = _newest([*untrained, batch], _ROWS_FOR_A_TEST)
            for tested in [[batch], pooled] if len(pooled) > 1 else [[batch]]:
                pattern = pattern_of(tested)
                change = pattern_changed(Pattern.model_validate(self.pattern), pattern)
                if change.changed:
                    self.due, self.pattern = change.reason, pattern.model_dump(mode="json")
                    self.dropped = [each.content for each in batches[: batches.index(tested[0])]]
                    break
        present = {batch.content for batch in batches}
        self.examined = [content for content in self.examined if content in present]
        self.dropped = [content for content in self.dropped if content in present]

    def choose(self, batches: list[BatchRecord], rows: int, afresh: bool) -> list[BatchRecord]:
        """The batches to train on. A target that is not due keeps those it had, so that its generators stay cached."""
        batches = _distinct(batches)
        trained = [batch for batch in batches if batch.content in self.trained]
        if trained and len(trained) == len(self.trained) and not (self.due or afresh):
            return trained
        return _newest([batch for batch in batches if batch.content not in self.dropped] or batches, rows)


class InboxState(Record):
    """`checked` is the fingerprint of the last listing that was dealt with, and `failed` of one that was not.

    `trained_with` is a digest of the source and the settings at the last training.
    """

    kind: ClassVar[str] = "inbox"
    targets: dict[str, WatchedTarget] = Field(default_factory=dict)
    trained_with: str = ""
    checked: str = ""
    failed: str = ""
    failures: int = 0
    retry_at: datetime | None = None

    def is_pausing(self, fingerprint: str) -> bool:
        """Whether the same inputs failed too recently to try again."""
        return fingerprint == self.failed and self.retry_at is not None and datetime.now(UTC) < self.retry_at

    def note_failure(self, fingerprint: str) -> None:
        """The pause doubles with each failure, so that a lasting fault does not bury the other runs."""
        self.failures = self.failures + 1 if fingerprint == self.failed else 1
        pause = min(_FIRST_PAUSE * 2 ** min(self.failures - 1, 10), _LONGEST_PAUSE)
        self.failed, self.retry_at = fingerprint, datetime.now(UTC) + pause

    def note_success(self, fingerprint: str) -> None:
        self.checked, self.failed, self.failures, self.retry_at = fingerprint, "", 0, None

    def newly_silent(self, hours: float) -> list[str]:
        """Mark and return the targets that have sent nothing for so long. Each is returned once for each silence."""
        limit = datetime.now(UTC) - timedelta(hours=hours)
        names = [
            name
            for name, target in self.targets.items()
            if not target.silent and target.last_arrival and target.last_arrival < limit
        ]
        for name in names:
            self.targets[name].silent = True
        return names


def _distinct(batches: Iterable[BatchRecord]) -> list[BatchRecord]:
    """A file that is sent twice counts once."""
    first: dict[str, BatchRecord] = {}
    for batch in batches:
        first.setdefault(batch.content, batch)
    return list(first.values())


def _newest(batches: list[BatchRecord], rows: int) -> list[BatchRecord]:
    """The fewest last batches that hold so many rows."""
    start = len(batches)
    while start and rows > 0:
        start -= 1
        rows -= batches[start].rows
    return batches[start:]
