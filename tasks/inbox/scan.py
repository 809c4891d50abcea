"""What lies in the inbox, and which of it is whole. Users' files are only ever read."""

import time
from dataclasses import dataclass, replace

from dagan.tasks.config.settings import RunSettings
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.inbox.arrival import is_whole
from dagan.tasks.runtime.digests import digest_of
from dagan.tasks.runtime.files import Stamp, inbox_entries, stamped_batches, stamps_of
from dagan.tasks.validate.batch_log import BatchLog

# How much longer a file is waited for if it stops short of a proper end.
_PATIENCE_SECONDS = 25
# Files written this close together were copied together, in no particular order.
_TOGETHER_SECONDS = 2


@dataclass(frozen=True)
class Listing:
    """Each target's batch files, oldest first, and a digest of every other input of a run. Nothing is read for it.

    `strays` are the tables that lie at the top of the inbox, in no target's folder.
    """

    batches: dict[str, dict[str, Stamp]]
    strays: list[str]
    others: str

    @property
    def fingerprint(self) -> str:
        return digest_of([self.others, self.strays, {name: files for name, files in self.batches.items() if files}])


def list_inbox(workspace: Workspace, settings: RunSettings) -> Listing:
    """List the inbox as it is now."""
    folders, strays = inbox_entries(settings.inbox)
    batches = {name: _oldest_first(stamped_batches(folder)) for name, folder in folders.items()}
    files = [settings.source, settings.suite, *(each.path for each in (*settings.targets, *settings.labels))]
    estimator = workspace.config.estimator
    others = [settings.model_dump(mode="json"), [stamps_of(file) for file in files if file], str(estimator)]
    return Listing(batches, strays, digest_of(others))


def list_whole_files(workspace: Workspace, settings: RunSettings) -> Listing | None:
    """The batches that have finished arriving, after a short wait for any that have not.

    None while the source is being written. A batch that is left out changes the next listing, so it is not forgotten.
    """
    log = BatchLog.read(workspace.home.records(settings.model))
    known, settle = {(batch.file, batch.stamp) for batch in log.batches}, settings.watch.settle_seconds
    started = time.monotonic()
    while True:
        listing, waited = list_inbox(workspace, settings), time.monotonic() - started
        stamps = {file: stamp for files in listing.batches.values() for file, stamp in files.items()}
        new = [file for file, stamp in stamps.items() if (file, digest_of([stamp])) not in known]
        arriving = {file for file in new if not is_whole(file, settle, settle + _PATIENCE_SECONDS)}
        source_is_whole = all(is_whole(file, settle, 0) for file in stamped_batches(settings.source))
        # One slow file holds up the others no longer than they had to wait themselves.
        some_arrived = not arriving or (len(arriving) < len(new) and waited > settle)
        if (source_is_whole and some_arrived) or waited > settle + _PATIENCE_SECONDS + 1:
            break
        time.sleep(0.5)
    whole = {
        name: {file: stamp for file, stamp in files.items() if file not in arriving}
        for name, files in listing.batches.items()
    }
    return replace(listing, batches=whole) if source_is_whole else None


def _oldest_first(files: dict[str, Stamp]) -> dict[str, Stamp]:
    """By time of writing, and by name among those that were written together."""
    arrival, previous, order = 0, 0.0, {}
    for file, stamp in sorted(files.items(), key=lambda item: item[1].modified):
        arrival += stamp.modified - previous > _TOGETHER_SECONDS
        order[file], previous = (arrival, file), stamp.modified
    return {file: files[file] for file in sorted(files, key=order.__getitem__)}
