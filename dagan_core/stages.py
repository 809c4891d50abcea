"""The stages that both the flow and `AdaptiveClassifier` call. The same inputs and seed give the same result.

They may be called from several threads at once: their work runs on the shared workers of `dagan_core.fitting.cores`.
"""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagan_core import paper
from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.fitting.cores import available_cores
from dagan_core.fitting.progress import Progress
from dagan_core.generators import augmentation, training
from dagan_core.generators.kinds import AnyGenerators
from dagan_core.generators.plan import NoGenerators
from dagan_core.generators.trained import Generators
from dagan_core.learners.base_rates import BaseRates, read_base_rates
from dagan_core.learners.retraining import Adapted, Candidate, fit_adapted, fit_unadapted, retrain
from dagan_core.neural.runtime import run_torch
from dagan_core.scoring.model import Model
from dagan_core.settings import MethodSettings

__all__ = [
    "Adaptation",
    "Adapted",
    "adapt",
    "augment",
    "fit_adapted",
    "fit_unadapted",
    "load_generators",
    "retrain",
    "train_generators",
]


def train_generators(
    source: Source, target: Target, settings: MethodSettings, progress: Progress = None
) -> AnyGenerators:
    """Train the mask GAN and the data GAN. They never see the target's labels."""
    if settings.method == "paper":
        return run_torch([lambda: paper.train_generators(source, target, settings, progress)])[0]
    return training.train_generators(source, target, settings, progress)


def load_generators(folder: Path) -> AnyGenerators:
    if (folder / f"{NoGenerators.kind}.json").exists():
        return NoGenerators.load(folder)
    return Generators.load(folder) if (folder / "generators.json").exists() else paper.PaperGenerators.load(folder)


def augment(generators: AnyGenerators, source: Source, target: Target, settings: MethodSettings) -> Augmented:
    """Complete the source and mask it again like the target."""
    if isinstance(generators, Generators | NoGenerators):
        return augmentation.augment(generators, source, target, settings)
    return run_torch([lambda: generators.augment(source, target, settings)])[0]


@dataclass(frozen=True)
class Adaptation:
    """What the stages made, by the name of each target where there is one for each."""

    generators: dict[str, AnyGenerators]
    augmented: dict[str, Augmented]
    unadapted: Model
    candidate: Candidate


def adapt(
    source: Source,
    targets: Mapping[str, Target],
    settings: MethodSettings,
    estimator: Any = None,
    base_rates: BaseRates | None = None,
) -> Adaptation:
    """Every stage up to retraining, in this process. `estimator` is a user's own, in place of the built-in one."""
    assert source.schema.label is not None
    read_base_rates(base_rates, source.schema.label, targets)  # refuses a bad one before any training

    each = settings.for_each_model(len(targets))

    def for_target(name: str) -> tuple[AnyGenerators, Augmented, Adapted]:
        generators = train_generators(source, targets[name], settings)
        augmented = augment(generators, source, targets[name], settings)
        return generators, augmented, fit_adapted(source, [generators], [augmented], each, estimator)

    with ThreadPoolExecutor(available_cores() + 1) as pool:
        fitting = pool.submit(fit_unadapted, source, settings, estimator)
        made = dict(zip(targets, pool.map(for_target, targets), strict=True))
    generators = {name: trained for name, (trained, _, _) in made.items()}
    augmented = {name: rows for name, (_, rows, _) in made.items()}
    adapted, unadapted = {name: members for name, (_, _, members) in made.items()}, fitting.result()
    candidate = retrain(
        source, targets, generators, augmented, unadapted, settings, estimator, None, base_rates, adapted
    )
    return Adaptation(generators, augmented, unadapted, candidate)
