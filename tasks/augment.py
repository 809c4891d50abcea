"""The stage that re-masks the source like one target."""

from pathlib import Path

from dagan.tasks.cache.stage import stage
from dagan.tasks.cache.store import Entry
from dagan_core.profile.results import MissingnessMap
from dagan_core.settings import MethodSettings


@stage("Augment")
def augment_source(
    folder: Path, generators: Entry, source: Entry, target: Entry, settings: MethodSettings
) -> MissingnessMap:
    """Complete the source's rows, and give them the target's gaps."""
    from dagan_core import stages
    from dagan_core.data.datasets import Source, Target
    from dagan_core.profile.missingness_map import map_missingness

    rows = source.load(Source.load)
    augmented = stages.augment(generators.load(stages.load_generators), rows, target.load(Target.load), settings)
    augmented.save(folder)
    return map_missingness(augmented.frame(rows)[rows.schema.names])
