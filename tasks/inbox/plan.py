"""Going through the inbox: check what is new, and decide whether to train, and on which batches."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from dagan.tasks.config.settings import RunSettings
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.inbox.scan import Listing, list_whole_files
from dagan.tasks.inbox.state import InboxState, PatternOf, WatchedTarget
from dagan.tasks.registry.lineage import Ancestry
from dagan.tasks.runtime.digests import digest_of
from dagan.tasks.runtime.files import InputFile, require_inbox
from dagan.tasks.validate.batch_log import BatchLog, BatchRecord, Rejected
from dagan.tasks.validate.batches import rows_of, schema_of
from dagan.tasks.validate.checking import (
    BatchFile,
    Offer,
    Rules,
    check_file,
    check_files,
    emit_rejection,
    named_files,
    prepare_rules,
)
from dagan.tasks.validate.run import Validated
from dagan_core.scoring.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from dagan_core.profile.drift import Pattern

# Enough for the small batches that one test pools, and the next one pools again.
_BATCHES_IN_MEMORY = 100


@dataclass(frozen=True)
class InboxPlan(Offer):
    """What to train on, and what the inbox says of it, if there is one.

    `causes` call for unattended training, `news` are the batches that had to be checked, `chosen` are each target's
    batches, and `basis` is a digest of the source and the settings.
    """

    chosen: dict[str, list[BatchRecord]] = field(default_factory=dict)
    causes: list[str] = field(default_factory=list)
    news: list[BatchRecord] = field(default_factory=list)
    basis: str = ""
    on_demand: bool = True


def plan_on_demand(workspace: Workspace, settings: RunSettings) -> InboxPlan:
    """The targets that the settings name, and the newest rows of each target in the inbox."""
    if not settings.inbox:
        files = named_files(settings)
        return InboxPlan(prepare_rules(workspace, settings), files, [])
    listing = list_whole_files(workspace, settings)
    if listing is None:
        raise InputError(f"{settings.source}, or another input, is still being written. Run again when it is whole.")
    return replace(scan_inbox(workspace, settings, listing, on_demand=True), causes=[])


def scan_inbox(workspace: Workspace, settings: RunSettings, listing: Listing, on_demand: bool = False) -> InboxPlan:
    """Check the new batches and compare their gaps with those trained on. `on_demand` takes all the newest rows."""
    require_inbox(settings.inbox)
    records, named = workspace.home.records(settings.model), named_files(settings)
    rules = prepare_rules(workspace, settings)
    batches, news = _verdicts(workspace, settings, rules, listing)
    batches, left_out = _set_aside(Ancestry(workspace.home, settings.model), batches, listing.strays)
    state, basis = InboxState.read(records), _basis(workspace, settings, rules, named)
    changed, pattern_of = state.trained_with not in ("", basis), _patterns(workspace, settings, rules)

    chosen: dict[str, list[BatchRecord]] = {}
    files = [BatchFile(batch.target, batch.file) for batch in batches if not batch.accepted]
    for name in listing.batches:
        own = [batch for batch in batches if batch.target == name]
        if not own and name not in state.targets:
            continue
        target = state.targets.setdefault(name, WatchedTarget())
        if own and (newest := own[-1].seen) and (target.last_arrival is None or newest > target.last_arrival):
            target.last_arrival, target.silent = newest, False
        accepted = [batch for batch in own if batch.accepted]
        target.examine(accepted, pattern_of, state.doubted)
        present, others = target.choose(accepted, settings.watch.rows, on_demand or changed)
        offered = {batch.file: BatchFile(name, batch.file) for batch in present}
        offered |= {batch.file: BatchFile(name, batch.file, "earlier") for batch in others}
        if offered:
            chosen[name] = [batch for batch in accepted if batch.file in offered]
            files += [offered[batch.file] for batch in chosen[name]]
    state.targets = {name: target for name, target in state.targets.items() if name in listing.batches}
    for rejected in left_out:
        if rejected not in state.left_out:
            emit_rejection(settings.model, rejected)
    state.left_out = left_out
    state.write(records)

    causes = [f"{name}: {state.targets[name].due}" for name in chosen if state.targets[name].due]
    if (chosen or named) and state.trained_with != basis and (changed or not causes):
        causes.append("the source or the settings changed" if changed else "nothing has been trained yet")
    # Named labels come last, and so replace any that the inbox has.
    files = sorted(named + files, key=lambda file: file.role == "labels")
    return InboxPlan(rules, files, left_out, chosen, causes, news, basis, on_demand)


def note_training(settings: RunSettings, plan: InboxPlan, data: Validated, doubted: bool) -> None:
    """Remember what was trained on, promoted or not, so that more of the same costs a check and no more."""
    if not settings.inbox:
        return
    from dagan_core.data.datasets import Target
    from dagan_core.profile.drift import summarise_pattern

    records = data.workspace.home.records(settings.model)
    state = InboxState.read(records)
    for name, batches in plan.chosen.items():
        target = state.targets[name]
        if name in data.features:
            target.pattern = summarise_pattern(data.features[name].load(Target.load).rows).model_dump(mode="json")
        target.note_training(batches)
    # A person's one-off settings must not make the next check believe that its own have changed.
    state.trained_with = (state.trained_with or plan.basis) if plan.on_demand else plan.basis
    state.doubted = doubted
    state.write(records)


def _set_aside(
    ancestry: Ancestry, batches: list[BatchRecord], strays: list[str]
) -> tuple[list[BatchRecord], list[Rejected]]:
    """The batches that may be used, and the files that a person should look at. Retired ones are neither."""
    misplaced = "it lies at the top of the inbox. Move it into the folder of its target: <inbox>/<target>/<batch file>."
    left_out, usable = [Rejected(target="", file=file, cause=misplaced) for file in strays], []
    suspects = ancestry.suspect_batches()
    for batch in batches:
        if ancestry.is_retired(batch.target, batch.seen):
            continue
        if version := suspects.get(batch.content):
            cause = f"it led to version {version}, which was withdrawn. `dagan promote --version {version}` accepts it."
            left_out.append(Rejected(target=batch.target, file=batch.file, cause=cause))
        else:
            usable.append(batch)
    return usable, left_out


def _verdicts(
    workspace: Workspace, settings: RunSettings, rules: Rules, listing: Listing
) -> tuple[list[BatchRecord], list[BatchRecord]]:
    """The records of all listed batches in order of arrival, and of those among them that had no verdict yet."""
    records = workspace.home.records(settings.model)
    listed = {
        (name, file): digest_of([stamp]) for name, files in listing.batches.items() for file, stamp in files.items()
    }
    kept = {(b.target, b.file): b.stamp for b in BatchLog.read(records).batches if b.rules == rules.identity}
    unknown = [batch for batch, stamp in listed.items() if kept.get(batch) != stamp]
    check_files(workspace, settings, rules, [BatchFile(*batch) for batch in unknown])

    log = BatchLog.read(records)
    log.batches = [
        b for b in log.batches if (b.target, b.file) in listed or not b.file.startswith(f"{settings.inbox}/")
    ]
    log.write(records)
    batches, checked = [b for b in log.batches if (b.target, b.file) in listed], set(unknown)
    return batches, [batch for batch in batches if (batch.target, batch.file) in checked]


def _patterns(workspace: Workspace, settings: RunSettings, rules: Rules) -> PatternOf:
    """A function that summarises the gaps of some batches, and reads no batch twice in a row of tests."""

    @lru_cache(maxsize=_BATCHES_IN_MEMORY)
    def rows(target: str, file: str) -> "pd.DataFrame":
        return rows_of(check_file(workspace, settings, rules, BatchFile(target, file), quietly=True).entry)

    def pattern_of(batches: list[BatchRecord]) -> "Pattern":
        import pandas as pd

        from dagan_core.profile.drift import summarise_pattern

        joined = pd.concat([rows(batch.target, batch.file) for batch in batches], ignore_index=True)
        return summarise_pattern(schema_of(rules.source).coerce(joined))

    return pattern_of


def _basis(workspace: Workspace, settings: RunSettings, rules: Rules, named: list[BatchFile]) -> str:
    """A digest of everything but the inbox that a version depends on."""
    estimator = workspace.config.estimator
    chosen = settings.model_dump(mode="json", include={"training", "gate", "base_rates"})
    files = [(file.target, InputFile.at(file.location).identity) for file in named]
    return digest_of([rules.identity, chosen, settings.watch.rows, files, estimator.identity if estimator else None])
