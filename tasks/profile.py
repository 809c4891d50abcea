"""The stage that describes how a target's gaps differ from the source's."""

from pathlib import Path

from dagan.tasks.cache.stage import stage
from dagan.tasks.cache.store import Entry
from dagan_core.profile.results import ShiftProfile


@stage("Profile")
def profile_target(folder: Path, source: Entry, target: Entry) -> ShiftProfile:
    """Compare the target's missing rates, patterns and values with the source's."""
    from dagan_core.data.datasets import Source, Target
    from dagan_core.profile.shift import profile_shift

    rows = source.load(Source.load)
    return profile_shift(rows.rows, target.load(Target.load).rows, rows.schema)
