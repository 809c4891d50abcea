"""The stages that both the flow and `AdaptiveClassifier` call. The same inputs and seed give the same result.

They may be called from several threads at once, and import torch only when they run.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from dagan_core.augmented import Augmented
from dagan_core.classifiers.retraining import Candidate, fit_unadapted, retrain
from dagan_core.cores import run_together
from dagan_core.datasets import Source, Target
from dagan_core.progress import Progress
from dagan_core.settings import MethodSettings

if TYPE_CHECKING:
    from dagan_core.generators.pair import Generators
    from dagan_core.paper import PaperGenerators

__all__ = ["Candidate", "augment", "fit_unadapted", "load_generators", "retrain", "train_generators"]


def train_generators(
    source: Source, target: Target, settings: MethodSettings, progress: Progress = None
) -> "Generators | PaperGenerators":
    """Train the mask GAN and the data GAN. They never see the target's labels."""
    if settings.method == "paper":
        from dagan_core import paper

        return run_together([lambda: paper.train_generators(source, target, settings, progress)])[0]
    from dagan_core.generators import training

    return training.train_generators(source, target, settings, progress)


def load_generators(folder: Path) -> "Generators | PaperGenerators":
    from dagan_core.generators.pair import Generators
    from dagan_core.paper import PaperGenerators

    return Generators.load(folder) if (folder / "generators.json").exists() else PaperGenerators.load(folder)


def augment(
    generators: "Generators | PaperGenerators", source: Source, target: Target, settings: MethodSettings
) -> Augmented:
    """Complete the source and mask it again like the target."""
    from dagan_core.generators import augmentation, pair

    if isinstance(generators, pair.Generators):
        return augmentation.augment(generators, source, target, settings)
    return run_together([lambda: generators.augment(source, target, settings)])[0]
