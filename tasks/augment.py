"""The stage that re-masks the source like one target."""

from pathlib import Path

from dagan.tasks.stage import stage
from dagan.tasks.store import Entry
from dagan_core.profile.results import GapMap
from dagan_core.settings import MethodSettings


@stage("Augment")
def augment_source(folder: Path, generators: Entry, source: Entry, target: Entry, settings: MethodSettings) -> GapMap:
    """Complete the source's rows, and give them the target's gaps."""
    from dagan_core import methods
    from dagan_core.datasets import Source, Target
    from dagan_core.profile.gap_map import map_gaps

    rows = source.load(Source.load)
    augmented = methods.augment(generators.load(methods.load_generators), rows, target.load(Target.load), settings)
    augmented.save(folder)
    return map_gaps(augmented.frame(rows)[rows.schema.names])
