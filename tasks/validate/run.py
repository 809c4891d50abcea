"""Running the stages of validation in order, and keeping each batch's verdict."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from prefect import get_run_logger

from dagan.expectations.verdict import Verdict
from dagan.tasks.cache.store import Entry
from dagan.tasks.config.privacy import withholding_cells
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.runtime.digests import digest_of
from dagan.tasks.runtime.events import emit
from dagan.tasks.runtime.files import InputFile, batches_at
from dagan.tasks.validate.batch_log import BatchLog, BatchRecord, Rejected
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


@dataclass(frozen=True)
class Checked:
    """Every batch with its verdict."""

    workspace: Workspace
    rules: Rules
    batches: list[Batch]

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


@dataclass(frozen=True)
class Validated(Checked):
    """`targets` are each target's accepted batches, joined. `features` are the same without labels, for generators."""

    targets: dict[str, Entry]
    features: dict[str, Entry]


def validate(workspace: Workspace, settings: RunSettings, files: Files, rules: Rules) -> Validated:
    """Check the batches, and join each target's accepted ones."""
    checked, accepted = check(workspace, settings, files, rules), defaultdict(list)
    for batch in sorted(checked.batches, key=lambda batch: batch.target):
        if batch.verdict.accepted:
            accepted[batch.target].append(batch.entry)
    named = {target.name for target in settings.targets}

    def join(labelled: bool) -> dict[str, Entry]:
        return {
            name: join_batches(
                workspace, checked.source, entries, None if name in named else settings.watch.rows, labelled, about=name
            )
            for name, entries in accepted.items()
        }

    features, has_labels = join(labelled=False), any(batch.checked.labelled_rows for batch in checked.batches)
    targets = join(labelled=True) if has_labels else features
    return Validated(workspace, checked.rules, checked.batches, targets, features)


def check(workspace: Workspace, settings: RunSettings, files: Files, rules: Rules) -> Checked:
    """A batch that fails is left out, and the others go on. Only a run with no batch left is refused."""
    batches = check_files(workspace, settings, rules, files)
    with withholding_cells(workspace.rows_must_stay, "Validate"):
        if not any(batch.verdict.accepted for batch in batches):
            causes = "".join(f"\n{batch.file.location}: {batch.verdict.cause}" for batch in batches)
            raise InputError(f"No batch passed validation.{causes}" if batches else f"{settings.inbox} has no batches.")
    return Checked(workspace, rules, batches)


def named_files(settings: RunSettings) -> Files:
    """The batches of the targets that the settings name one by one."""
    return [(target.name, file) for target in settings.targets for file in batches_at(target.path)]


def prepare_rules(workspace: Workspace, settings: RunSettings) -> Rules:
    source = read_source(workspace, InputFile.at(settings.source), settings.label, settings.table)
    suite = read_suite(workspace, InputFile.at(settings.suite)) if settings.suite else derive_suite(workspace, source)
    return Rules(source, suite, digest_of([source.identity, suite.identity, settings.table.model_dump()]))


def check_files(workspace: Workspace, settings: RunSettings, rules: Rules, files: Files) -> list[Batch]:
    """Check each file, keep its verdict, and emit an event for each that is newly rejected."""
    batches = []
    for target, location in files:
        file = InputFile.at(location)
        entry = check_batch(
            workspace, rules.source, rules.suite, file, settings.table, about=f"{target}/{PurePosixPath(location).name}"
        )
        batches.append(Batch(target, file, entry))

    records = workspace.home.records(settings.model)
    log = BatchLog.read(records)
    log.model = settings.model
    news = {(record.target, record.file) for record in log.enter([_record(batch, rules) for batch in batches])}
    for batch in batches:
        if not batch.verdict.accepted and (batch.target, batch.file.location) in news:
            cause = (batch.verdict.without_examples() if workspace.rows_must_stay else batch.verdict).cause
            get_run_logger().warning("Rejected %s: %s", batch.file.location, cause)
            emit("batch.rejected", settings.model, target=batch.target, file=batch.file.location, cause=cause)
    log.write(records)
    return batches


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
