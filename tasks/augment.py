"""The stage that re-masks the source like one target."""

from pathlib import Path
from typing import TYPE_CHECKING

from dagan.tasks.cache.stage import Pending, stage
from dagan.tasks.cache.store import Entry
from dagan.tasks.train_generators import GENERATOR_SETTINGS
from dagan_core.profile.results import MissingnessMap
from dagan_core.settings import MethodSettings

if TYPE_CHECKING:
    from dagan.tasks.validate.run import Validated


def augment(data: "Validated", generators: dict[str, Pending], settings: MethodSettings) -> dict[str, Pending]:
    """Start augmenting the source for each target, as soon as its generators are trained."""
    return {
        name: augment_source.submit(data.workspace, generators[name], data.source, rows, settings, about=name)
        for name, rows in data.features.items()
    }


@stage("Augment", reads=GENERATOR_SETTINGS)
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
