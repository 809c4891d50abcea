"""Checking a run's files, and keeping each one's verdict."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from prefect import get_run_logger

from dagan.expectations.verdict import Verdict
from dagan.tasks.cache.store import Entry, Store
from dagan.tasks.config.privacy import withholding_cells
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.runtime.digests import digest_of
from dagan.tasks.runtime.events import emit
from dagan.tasks.runtime.files import InputFile, batches_at
from dagan.tasks.validate.batch_log import BatchLog, BatchRecord, Rejected
from dagan.tasks.validate.batches import CheckedFile, check_batch, derive_suite, read_suite
from dagan.tasks.validate.source import prepare_source
from dagan_core.scoring.errors import InputError

# Past this many files, those that are cached get no task of their own, which would cost more than finding them.
_MOST_CACHED_TASKS = 20


class BatchFile(NamedTuple):
    """One file of a target, and what it is used for.

    `rows` show the target as it is now. An `earlier` batch gives only its labelled rows, `labels` belong to the rows of
    other files, and `kept` is the home's copy of the rows that the champion was trained on.
    """

    target: str
    location: str
    role: Literal["rows", "earlier", "labels", "kept"] = "rows"


@dataclass(frozen=True)
class Rules:
    """What a batch is checked against."""

    source: Entry
    suite: Entry
    identity: str


@dataclass(frozen=True)
class Offer:
    """The files that a run is to check, and those that were `left_out` unchecked."""

    rules: Rules
    files: list[BatchFile]
    left_out: list[Rejected]


@dataclass(frozen=True)
class Batch:
    """One file of a target, checked."""

    target: str
    role: str
    file: InputFile
    entry: Entry

    @cached_property
    def checked(self) -> CheckedFile:
        return self.entry.result(CheckedFile)

    @property
    def verdict(self) -> Verdict:
        return self.checked.verdict


@dataclass(frozen=True)
class Checked:
    """Every batch with its verdict."""

    workspace: Workspace
    rules: Rules
    batches: list[Batch]
    left_out: list[Rejected]

    @property
    def source(self) -> Entry:
        return self.rules.source

    @property
    def rejected(self) -> list[Rejected]:
        failed = (batch for batch in self.batches if not batch.verdict.accepted)
        return [Rejected(target=b.target, file=b.file.location, cause=b.verdict.cause) for b in failed] + self.left_out


def check(workspace: Workspace, settings: RunSettings, offer: Offer) -> Checked:
    """A batch that fails is left out, and the others go on. Only a run with no batch left is refused."""
    checked = Checked(
        workspace, offer.rules, check_files(workspace, settings, offer.rules, offer.files), offer.left_out
    )
    with withholding_cells(workspace.rows_must_stay, "Validate"):
        if not any(batch.verdict.accepted for batch in checked.batches):
            causes = "".join(f"\n{batch.file}: {batch.cause}" for batch in checked.rejected)
            raise InputError(f"No batch passed validation.{causes}" if causes else f"{settings.inbox} has no batches.")
    return checked


def named_files(settings: RunSettings) -> list[BatchFile]:
    """The files that the settings name one by one: the targets' batches, then their labels."""
    return [
        *(BatchFile(each.name, file) for each in settings.targets for file in batches_at(each.path)),
        *(BatchFile(each.name, file, "labels") for each in settings.labels for file in batches_at(each.path)),
    ]


def prepare_rules(workspace: Workspace, settings: RunSettings) -> Rules:
    source = prepare_source(workspace, settings)
    suite = read_suite(workspace, InputFile.at(settings.suite)) if settings.suite else derive_suite(workspace, source)
    return Rules(source, suite, digest_of([source.identity, suite.identity, settings.table.model_dump()]))


def check_file(workspace: Workspace, settings: RunSettings, rules: Rules, offered: BatchFile, quietly: bool) -> Batch:
    """With `quietly`, a verdict that is cached is taken without a task."""
    file = InputFile.at(offered.location)
    inputs = rules.source, rules.suite, file, settings.table, offered.role == "labels"
    entry = check_batch.stored(Store(workspace.store_url), *inputs) if quietly else None
    name = "its kept rows" if offered.role == "kept" else PurePosixPath(offered.location).name
    entry = entry or check_batch(workspace, *inputs, about=f"{offered.target}/{name}")
    return Batch(offered.target, offered.role, file, entry)


def check_files(workspace: Workspace, settings: RunSettings, rules: Rules, files: list[BatchFile]) -> list[Batch]:
    """Check each file, keep its verdict, and emit an event for each that is newly rejected."""
    batches = [check_file(workspace, settings, rules, file, len(files) > _MOST_CACHED_TASKS) for file in files]
    records = workspace.home.records(settings.model)
    log = BatchLog.read(records)
    log.model = settings.model
    news = {(record.target, record.file) for record in log.enter([_record(batch, rules) for batch in batches])}
    for batch in batches:
        if not batch.verdict.accepted and (batch.target, batch.file.location) in news:
            cause = (batch.verdict.without_examples() if workspace.rows_must_stay else batch.verdict).cause
            emit_rejection(settings.model, Rejected(target=batch.target, file=batch.file.location, cause=cause))
    log.write(records)
    return batches


def emit_rejection(model: str, rejected: Rejected) -> None:
    get_run_logger().warning("Rejected %s: %s", rejected.file, rejected.cause)
    emit("batch.rejected", model, **rejected.model_dump())


def _record(batch: Batch, rules: Rules) -> BatchRecord:
    return BatchRecord(
        target=batch.target,
        file=batch.file.location,
        stamp=digest_of(batch.file.stamps),
        content=batch.file.identity,
        rules=rules.identity,
        accepted=batch.verdict.accepted,
        cause=batch.verdict.cause,
        rows=batch.verdict.rows,
        labelled_rows=batch.checked.labelled_rows,
        only_labels=batch.checked.only_labels,
    )
