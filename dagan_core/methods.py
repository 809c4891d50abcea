"""Training and using the generators of whichever method the settings name."""

from pathlib import Path

from dagan_core import paper
from dagan_core.augmented import Augmented
from dagan_core.datasets import Source, Target
from dagan_core.generators import augmentation, training
from dagan_core.generators.pair import Generators
from dagan_core.neural.runtime import run_torch
from dagan_core.progress import Progress
from dagan_core.settings import MethodSettings

AnyGenerators = Generators | paper.PaperGenerators


def train_generators(
    source: Source, target: Target, settings: MethodSettings, progress: Progress = None
) -> AnyGenerators:
    """Train the mask GAN and the data GAN. They never see the target's labels."""
    if settings.method == "paper":
        return run_torch([lambda: paper.train_generators(source, target, settings, progress)])[0]
    return training.train_generators(source, target, settings, progress)


def load_generators(folder: Path) -> AnyGenerators:
    return Generators.load(folder) if (folder / "generators.json").exists() else paper.PaperGenerators.load(folder)


def augment(generators: AnyGenerators, source: Source, target: Target, settings: MethodSettings) -> Augmented:
    """Complete the source and mask it again like the target."""
    if isinstance(generators, Generators):
        return augmentation.augment(generators, source, target, settings)
    return run_torch([lambda: generators.augment(source, target, settings)])[0]
