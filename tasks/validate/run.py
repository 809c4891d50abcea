"""The first steps of every flow: read the source, check each batch, and join the accepted ones."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from prefect import get_run_logger

from dagan.expectations.verdict import Verdict
from dagan.tasks.cache.store import Entry, digest_of
from dagan.tasks.config.file import current_store
from dagan.tasks.config.privacy import rows_must_stay, withholding_cells
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.inbox.batch_log import BatchLog, BatchRecord
from dagan.tasks.registry.client import connect
from dagan.tasks.report.content import BatchReport
from dagan.tasks.report.result import Rejected
from dagan.tasks.runtime.events import emit
from dagan.tasks.runtime.files import InputFile, batches_at
from dagan.tasks.runtime.home import Home
from dagan.tasks.validate.batches import CheckedFile, check_batch, derive_suite, read_suite
from dagan.tasks.validate.join import join_batches
from dagan.tasks.validate.source import read_source
from dagan_core.scoring.errors import InputError

# Pairs of a target's name and one of its files.
Files = list[tuple[str, str]]


@dataclass(frozen=True)
class Rules:
    """What a batch is checked against."""

    source: Entry
    suite: Entry
    identity: str


@dataclass(frozen=True)
class Batch:
    """One file of a target, checked."""

    target: str
    file: InputFile
    entry: Entry

    @cached_property
    def checked(self) -> CheckedFile:
        return self.entry.result(CheckedFile)

    @property
    def verdict(self) -> Verdict:
        return self.checked.verdict

    @property
    def report(self) -> BatchReport:
        return BatchReport(target=self.target, file=self.file.location, verdict=self.verdict)


@dataclass(frozen=True)
class Validated:
    """The checked inputs. Of a target in `newest_rows`, only that many rows are used."""

    rules: Rules
    batches: list[Batch]
    newest_rows: dict[str, int]

    @cached_property
    def targets(self) -> dict[str, Entry]:
        """Each target's accepted batches, joined."""
        has_labels = any(batch.checked.labelled_rows for batch in self.batches)
        return self._join(labelled=True) if has_labels else self.features

    @cached_property
    def features(self) -> dict[str, Entry]:
        """The `targets` without their labels, which generators never see."""
        return self._join(labelled=False)

    @property
    def source(self) -> Entry:
        return self.rules.source

    @property
    def rejected(self) -> list[Rejected]:
        return [
            Rejected(target=batch.target, file=batch.file.location, cause=batch.verdict.cause)
            for batch in self.batches
            if not batch.verdict.accepted
        ]

    def _join(self, labelled: bool) -> dict[str, Entry]:
        accepted: dict[str, list[Entry]] = {}
        for batch in sorted(self.batches, key=lambda batch: batch.target):
            if batch.verdict.accepted:
                accepted.setdefault(batch.target, []).append(batch.entry)
        return {
            name: join_batches(self.source, entries, self.newest_rows.get(name), labelled, about=name)
            for name, entries in accepted.items()
        }


def named_files(settings: RunSettings) -> Files:
    """The batches of the targets that the settings name one by one."""
    return [(target.name, file) for target in settings.targets for file in batches_at(target.path)]


def prepare_rules(settings: RunSettings) -> Rules:
    source = read_source(InputFile.at(settings.source), settings.label, settings.table)
    suite = read_suite(InputFile.at(settings.suite)) if settings.suite else derive_suite(source)
    return Rules(source, suite, digest_of([source.identity, suite.identity, settings.table.model_dump()]))


def check_files(settings: RunSettings, rules: Rules, files: Files) -> list[Batch]:
    """Check each file, keep its verdict, and emit those that are newly rejected."""
    batches = []
    for target, location in files:
        file = InputFile.at(location)
        entry = check_batch(
            rules.source, rules.suite, file, settings.table, about=f"{target}/{PurePosixPath(location).name}"
        )
        batches.append(Batch(target, file, entry))

    records = Home.current().records(settings.model)
    log = BatchLog.read(records)
    log.model = settings.model
    news = {(record.target, record.file) for record in log.enter([_record(batch, rules) for batch in batches])}
    for batch in batches:
        if not batch.verdict.accepted and (batch.target, batch.file.location) in news:
            cause = (batch.verdict.without_examples() if rows_must_stay() else batch.verdict).cause
            get_run_logger().warning("Rejected %s: %s", batch.file.location, cause)
            emit("batch.rejected", settings.model, target=batch.target, file=batch.file.location, cause=cause)
    log.write(records)
    return batches


def validate(settings: RunSettings, files: Files, rules: Rules | None = None) -> Validated:
    """A batch that fails is left out, and the others go on. Only a run with no batch left is refused."""
    rules = rules or prepare_rules(settings)
    batches = check_files(settings, rules, files)
    with withholding_cells(rows_must_stay(), "Validate"):
        if not any(batch.verdict.accepted for batch in batches):
            causes = "".join(f"\n{batch.file.location}: {batch.verdict.cause}" for batch in batches)
            raise InputError(f"No batch passed validation.{causes}" if batches else f"{settings.inbox} has no batches.")
    watched = {batch.target for batch in batches} - {target.name for target in settings.targets}
    return Validated(rules, batches, dict.fromkeys(watched, settings.watch.rows))


def read_source_now(settings: RunSettings) -> Entry:
    """Read the source outside any flow, so that a bad one is refused without waiting for a server."""
    store, inputs = current_store(), (InputFile.at(settings.source), settings.label, settings.table)
    return read_source.stored(store, *inputs) or read_source.compute(store, *inputs)


def read_ahead(settings: RunSettings, registering: bool) -> None:
    """Use the time in which Prefect's server starts: read the source, and load the libraries that are sure to run."""
    store, files, source = current_store(), named_files(settings), read_source_now(settings)
    suite = (
        read_suite.stored(store, InputFile.at(settings.suite)) if settings.suite else derive_suite.stored(store, source)
    )
    if not suite or not all(
        check_batch.stored(store, source, suite, InputFile.at(f), settings.table) for _, f in files
    ):
        check_batch.import_code()
    if registering:
        connect(Home.current())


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
    )
