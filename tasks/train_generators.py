"""The stage that trains one target's mask GAN and data GAN."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict

from dagan.tasks.cache.stage import Pending, stage
from dagan.tasks.cache.store import Entry
from dagan.tasks.runtime import progress
from dagan_core.settings import MethodSettings

if TYPE_CHECKING:
    from dagan.tasks.validate.run import Validated

GENERATOR_SETTINGS = MethodSettings.model_fields.keys() - {"objective"}


class Training(BaseModel):
    """How the generators' training went: (step, value) curves, and the adversarial step that was kept.

    `trials` pairs each set of hyperparameters that the method `paper` searched with its two-sample AUC.
    """

    model_config = ConfigDict(ser_json_inf_nan="constants")

    curves: dict[str, list[tuple[int, float]]]
    kept_step: int | None
    trials: list[tuple[dict[str, Any], float]] = []


def train_generators(data: "Validated", settings: MethodSettings) -> dict[str, Pending]:
    """Start training each target's generators."""
    return {
        name: train_target_generators.submit(data.workspace, data.source, rows, settings, about=name)
        for name, rows in data.features.items()
    }


@stage("Train generators", reads=GENERATOR_SETTINGS)
def train_target_generators(folder: Path, source: Entry, target: Entry, settings: MethodSettings) -> Training:
    """Learn how the target loses values, and what the source's missing values would have been."""
    from dagan_core import stages
    from dagan_core.data.datasets import Source, Target

    trained = stages.train_generators(source.load(Source.load), target.load(Target.load), settings, progress.reporter())
    trained.save(folder)
    return Training(curves=trained.curves, kept_step=trained.kept_step, trials=getattr(trained, "trials", []))
