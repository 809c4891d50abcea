"""The stages that fit classifiers: one on the source as it is, and the candidate on the augmented source."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from dagan.tasks.cache.stage import Pending, finished, stage
from dagan.tasks.cache.store import Entry, load_each
from dagan.tasks.config.estimator import EstimatorSettings
from dagan.tasks.runtime import progress
from dagan_core.settings import MethodSettings

if TYPE_CHECKING:
    from dagan.tasks.validate.run import Validated


class Fitted(BaseModel):
    """The unadapted model's share in the candidate, and the (settings, loss) pairs that a search tried."""

    unadapted_share: float
    trials: list[tuple[dict[str, Any], float]]


@dataclass(frozen=True)
class Models:
    """The candidate, and the same classifier trained on the source as it is."""

    candidate: Entry
    unadapted: Entry


def fit_unadapted(data: "Validated", settings: MethodSettings) -> Pending:
    """Start fitting the classifier on the source as it is."""
    return fit_on_source.submit(data.workspace, data.source, settings, data.workspace.config.estimator)


def retrain_models(
    data: "Validated",
    generators: dict[str, Pending],
    augmented: dict[str, Pending],
    unadapted: Pending,
    settings: MethodSettings,
) -> Models:
    """Wait for the earlier stages, and fit the candidate."""
    inputs = data.source, data.targets, finished(generators), finished(augmented), unadapted.result()
    candidate = retrain_classifier(data.workspace, *inputs, settings, data.workspace.config.estimator)
    return Models(candidate, unadapted.result())


@stage("Fit the unadapted model", reads={"method", "effort", "seed", "device", "time_limit"})
def fit_on_source(folder: Path, source: Entry, settings: MethodSettings, estimator: EstimatorSettings | None) -> None:
    """Fit the classifier on the source as it is."""
    from dagan_core import stages
    from dagan_core.data.datasets import Source

    stages.fit_unadapted(source.load(Source.load), settings, estimator.build() if estimator else None).save(folder)


@stage("Retrain", reads=MethodSettings.model_fields.keys())
def retrain_classifier(
    folder: Path,
    source: Entry,
    targets: dict[str, Entry],
    generators: dict[str, Entry],
    augmented: dict[str, Entry],
    unadapted: Entry,
    settings: MethodSettings,
    estimator: EstimatorSettings | None,
) -> Fitted:
    """Fit one classifier for all the targets."""
    from dagan_core import stages
    from dagan_core.data.augmented import Augmented
    from dagan_core.data.datasets import Source, Target
    from dagan_core.scoring.model import Model

    candidate = stages.retrain(
        source.load(Source.load),
        load_each(targets, Target.load),
        load_each(generators, stages.load_generators),
        load_each(augmented, Augmented.load),
        unadapted.load(Model.load),
        settings,
        estimator.build() if estimator else None,
        progress.reporter(),
    )
    candidate.model.save(folder)
    return Fitted(unadapted_share=candidate.unadapted_share, trials=candidate.trials)
