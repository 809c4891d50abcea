"""What the inbox's checks remember: each target's data, what was last trained on, and when to try again."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, Field

from dagan.tasks.runtime.records import Record
from dagan.tasks.validate.batch_log import BatchRecord, Rejected

if TYPE_CHECKING:
    from dagan_core.profile.drift import Pattern

# Rows that must have arrived before their gaps are tested, so that a stray file of a few rows decides nothing. They are
# also tested together with those just before them, so that a trickle cannot hide a smaller shift.
_FEWEST_ROWS_FOR_A_TEST, _ROWS_FOR_A_POOLED_TEST = 100, 1000
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=30), timedelta(hours=1)

PatternOf = Callable[[list[BatchRecord]], "Pattern"]


class WatchedTarget(BaseModel):
    """One folder of the inbox. Batches are named by the digest of their content.

    Attributes:
        examined: The batches taken in so far, in order. Of those, `untested` are too few rows yet for a test.
        dropped: Those from before the last shift. Only their labelled rows are still used.
        trained: Those of the last training, which had `trained_labels` labels.
        pattern: What new batches are compared with.
        due: Why the target needs training, until it has had it.
    """

    examined: list[str] = []
    untested: list[str] = []
    dropped: list[str] = []
    trained: list[str] = []
    trained_labels: int = 0
    pattern: dict[str, Any] | None = None
    due: str = ""
    last_arrival: datetime | None = None
    silent: bool = False

    def examine(self, batches: list[BatchRecord], pattern_of: PatternOf, after_a_doubt: bool = False) -> None:
        """Take in the target's accepted batches, oldest first. `after_a_doubt`, any removal is a cause to train."""
        batches = _distinct(batches)
        self._notice_removals(batches, pattern_of, after_a_doubt)
        examined, with_rows = set(self.examined), [batch for batch in batches if not batch.only_labels]
        if self.pattern is None and with_rows:
            first = _newest(with_rows[::-1], _FEWEST_ROWS_FOR_A_TEST)
            self.due, self.pattern = self.due or "it is a new target", pattern_of(first).model_dump(mode="json")
        for position, batch in enumerate(batches):
            if batch.content not in examined:
                self.examined.append(batch.content)
                self.due = self.due or ("labels arrived" if batch.labelled_rows else "")
                if not batch.only_labels:
                    self.untested.append(batch.content)
                    self._test(batches[: position + 1], pattern_of)

    def choose(
        self, batches: list[BatchRecord], rows: int, afresh: bool
    ) -> tuple[list[BatchRecord], list[BatchRecord]]:
        """The batches that show the target as it is now, and the others that bear labels or may be given late ones.

        A target that is not due keeps those it had, so that its generators stay cached.
        """
        batches = _distinct(batches)
        trained = _among(batches, self.trained)
        if trained and len(trained) == len(self.trained) and not (self.due or afresh):
            batches = trained
        with_rows = [batch for batch in batches if not batch.only_labels]
        present = _newest(_without(with_rows, self.dropped) or with_rows, rows)
        others = _without(batches, [batch.content for batch in present])
        return present, [batch for batch in others if batch.labelled_rows or len(with_rows) < len(batches)]

    def note_training(self, batches: list[BatchRecord]) -> None:
        self.trained, self.untested, self.due = [batch.content for batch in batches], [], ""
        self.trained_labels = sum(batch.labelled_rows for batch in batches)

    def _test(self, batches: list[BatchRecord], pattern_of: PatternOf) -> None:
        """Compare the untested batches, which are the last of these, with the pattern. A shift drops those before."""
        from dagan_core.profile.drift import Pattern, pattern_changed

        known, untested = Pattern.model_validate(self.pattern), _among(batches, self.untested)
        if sum(batch.rows for batch in untested) < min(_FEWEST_ROWS_FOR_A_TEST, known.rows):
            return
        self.untested = []
        untrained = [batch for batch in _without(batches, self.trained + self.dropped) if not batch.only_labels]
        pooled = _newest(untrained, _ROWS_FOR_A_POOLED_TEST)
        # A large batch is tested alone, without the small ones that were waiting before it.
        for tested in {
            len(each): each for each in (_newest(untested, _FEWEST_ROWS_FOR_A_TEST), pooled) if each
        }.values():
            pattern = pattern_of(tested)
            if (change := pattern_changed(known, pattern)).changed:
                self.due, self.pattern = change.reason, pattern.model_dump(mode="json")
                self.dropped = [batch.content for batch in batches[: batches.index(tested[0])]]
                return

    def _notice_removals(self, batches: list[BatchRecord], pattern_of: PatternOf, after_a_doubt: bool) -> None:
        """Clearing out old files is routine. Taking away labels, or the batch that began a shift, is not."""
        from dagan_core.profile.drift import Pattern, pattern_changed

        present, dropped = {batch.content for batch in batches}, set(self.dropped)
        gone = set(self.examined) - present
        if not gone:
            return
        shift = next((content for content in self.examined if content not in dropped), None)
        if shift in gone and dropped & present:
            self.examined, self.untested, self.dropped, self.pattern = [], [], [], None
            self.due = "the batch that shifted its gaps is gone"
        elif gone & set(self.trained):
            left = _without([batch for batch in batches if not batch.only_labels], self.dropped)
            lost_labels = sum(batch.labelled_rows for batch in _among(batches, self.trained)) < self.trained_labels
            now = _newest(left, Pattern.model_validate(self.pattern).rows) if self.pattern else []
            shifted = now and pattern_changed(Pattern.model_validate(self.pattern), pattern_of(now)).changed
            if after_a_doubt or lost_labels or shifted:
                self.due = "a batch that it was trained on is gone"
        for contents in (self.examined, self.untested, self.dropped):
            contents[:] = [content for content in contents if content in present]


class InboxState(Record):
    """`checked` is the fingerprint of the last listing that was dealt with, and `failed` of one that was not.

    `trained_with` is a digest of the source and the settings at the last training, and `doubted` says that its version
    was held or found worse. `left_out` are the files that the last check passed over.
    """

    kind: ClassVar[str] = "inbox"
    targets: dict[str, WatchedTarget] = Field(default_factory=dict)
    trained_with: str = ""
    doubted: bool = False
    left_out: list[Rejected] = Field(default_factory=list)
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


def _among(batches: list[BatchRecord], contents: list[str]) -> list[BatchRecord]:
    wanted = set(contents)
    return [batch for batch in batches if batch.content in wanted]


def _without(batches: list[BatchRecord], contents: list[str]) -> list[BatchRecord]:
    unwanted = set(contents)
    return [batch for batch in batches if batch.content not in unwanted]


def _newest(batches: list[BatchRecord], rows: int) -> list[BatchRecord]:
    """The fewest last batches that hold so many rows."""
    start = len(batches)
    while start and rows > 0:
        start -= 1
        rows -= batches[start].rows
    return batches[start:]
