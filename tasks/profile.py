"""The stage that describes how a target's gaps differ from the source's."""

from pathlib import Path
from typing import TYPE_CHECKING

from dagan.tasks.cache.stage import Pending, stage
from dagan.tasks.cache.store import Entry
from dagan_core.profile.results import ShiftProfile

if TYPE_CHECKING:
    from dagan.tasks.validate.run import Validated


def profile(data: "Validated") -> dict[str, Pending]:
    """Start profiling each target."""
    return {
        name: profile_target.submit(data.workspace, data.source, rows, about=name)
        for name, rows in data.features.items()
    }


@stage("Profile")
def profile_target(folder: Path, source: Entry, target: Entry) -> ShiftProfile:
    """Compare the target's missing rates, patterns and values with the source's."""
    from dagan_core.data.datasets import Source, Target
    from dagan_core.profile.shift import profile_shift

    rows = source.load(Source.load)
    return profile_shift(rows.rows, target.load(Target.load).rows, rows.schema)
