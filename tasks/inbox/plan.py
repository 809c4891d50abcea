"""Going through the inbox: check what is new, and decide whether to train, and on which batches."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from dagan.tasks.config.settings import RunSettings
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.inbox.scan import Listing, list_whole_files
from dagan.tasks.inbox.state import InboxState, WatchedTarget
from dagan.tasks.runtime.digests import digest_of
from dagan.tasks.runtime.files import InputFile, require_inbox
from dagan.tasks.validate.batch_log import BatchLog, BatchRecord
from dagan.tasks.validate.batches import batch_rows, schema_of
from dagan.tasks.validate.run import Files, Rules, Validated, check_files, named_files, prepare_rules
from dagan_core.scoring.errors import InputError

if TYPE_CHECKING:
    from dagan_core.profile.drift import Pattern


@dataclass(frozen=True)
class InboxPlan:
    """What to train on. The fields after `files` come from the inbox, if there is one.

    `causes` call for unattended training, `news` are the batches that had to be checked, `chosen` are each target's
    batches by content, and `basis` is a digest of the source and the settings.
    """

    rules: Rules
    files: Files
    chosen: dict[str, list[str]] = field(default_factory=dict)
    causes: list[str] = field(default_factory=list)
    news: list[BatchRecord] = field(default_factory=list)
    basis: str = ""
    on_demand: bool = True


def plan_on_demand(workspace: Workspace, settings: RunSettings) -> InboxPlan:
    """The targets that the settings name, and the newest rows of each target in the inbox."""
    if not settings.inbox:
        files = named_files(settings)
        return InboxPlan(prepare_rules(workspace, settings), files)
    listing = list_whole_files(workspace, settings)
    if listing is None:
        raise InputError(f"{settings.source}, or another input, is still being written. Run again when it is whole.")
    return replace(scan_inbox(workspace, settings, listing, on_demand=True), causes=[])


def scan_inbox(workspace: Workspace, settings: RunSettings, listing: Listing, on_demand: bool = False) -> InboxPlan:
    """Check the new batches and compare their gaps with those trained on. `on_demand` takes all the newest rows."""
    require_inbox(settings.inbox)
    records, rules, named = (
        workspace.home.records(settings.model),
        prepare_rules(workspace, settings),
        named_files(settings),
    )
    batches, news = _verdicts(workspace, settings, rules, listing)
    state, basis = InboxState.read(records), _basis(workspace, settings, rules, named)
    changed = state.trained_with not in ("", basis)

    chosen: dict[str, list[BatchRecord]] = {}
    for name in listing.batches:
        own = [batch for batch in batches if batch.target == name]
        if not own:
            continue
        target = state.targets.setdefault(name, WatchedTarget())
        if (newest := own[-1].seen) and (target.last_arrival is None or newest > target.last_arrival):
            target.last_arrival, target.silent = newest, False
        if accepted := [batch for batch in own if batch.accepted]:
            target.examine(accepted, partial(_pattern, workspace, settings, rules))
            chosen[name] = target.choose(accepted, settings.watch.rows, on_demand or changed)
    state.targets = {name: target for name, target in state.targets.items() if name in listing.batches}
    state.write(records)

    causes = [f"{name}: {state.targets[name].due}" for name in chosen if state.targets[name].due]
    if (chosen or named) and state.trained_with != basis and (changed or not causes):
        causes.append("the source or the settings changed" if changed else "nothing has been trained yet")
    used = [batch for group in chosen.values() for batch in group] + [each for each in batches if not each.accepted]
    files = named + [(batch.target, batch.file) for batch in used]
    contents = {name: [batch.content for batch in group] for name, group in chosen.items()}
    return InboxPlan(rules, files, contents, causes, news, basis, on_demand)


def note_training(settings: RunSettings, plan: InboxPlan, data: Validated) -> None:
    """Remember what was trained on, promoted or not, so that more of the same costs a check and no more."""
    if not settings.inbox:
        return
    from dagan_core.data.datasets import Target
    from dagan_core.profile.drift import summarise_pattern

    records = data.workspace.home.records(settings.model)
    state = InboxState.read(records)
    for name, contents in plan.chosen.items():
        target = state.targets[name]
        if name in data.features:
            target.pattern = summarise_pattern(data.features[name].load(Target.load).rows).model_dump(mode="json")
        target.trained, target.due = contents, ""
    # A person's one-off settings must not make the next check believe that its own have changed.
    state.trained_with = (state.trained_with or plan.basis) if plan.on_demand else plan.basis
    state.write(records)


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
    check_files(workspace, settings, rules, unknown)

    log = BatchLog.read(records)
    log.batches = [
        b for b in log.batches if (b.target, b.file) in listed or not b.file.startswith(f"{settings.inbox}/")
    ]
    log.write(records)
    batches, checked = [b for b in log.batches if (b.target, b.file) in listed], set(unknown)
    return batches, [batch for batch in batches if (batch.target, batch.file) in checked]


def _pattern(workspace: Workspace, settings: RunSettings, rules: Rules, batches: list[BatchRecord]) -> "Pattern":
    from dagan_core.profile.drift import summarise_pattern

    checked = check_files(workspace, settings, rules, [(batch.target, batch.file) for batch in batches])
    return summarise_pattern(schema_of(rules.source).coerce(batch_rows([batch.entry for batch in checked])))


def _basis(workspace: Workspace, settings: RunSettings, rules: Rules, named: Files) -> str:
    """A digest of everything but the inbox that a version depends on."""
    estimator = workspace.config.estimator
    chosen = settings.model_dump(mode="json", include={"training", "gate"})
    files = [(name, InputFile.at(file).identity) for name, file in named]
    return digest_of([rules.identity, chosen, settings.watch.rows, files, estimator.identity if estimator else None])
