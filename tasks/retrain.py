"""The stages that fit classifiers: one on the source as it is, and the candidate on the augmented source."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dagan.tasks.cache.stage import stage
from dagan.tasks.cache.store import Entry, load_each
from dagan.tasks.config.estimator import EstimatorSettings
from dagan.tasks.runtime import progress
from dagan_core.settings import MethodSettings


class Fitted(BaseModel):
    """The unadapted model's share in the candidate, and the (settings, loss) pairs that a search tried."""

    unadapted_share: float
    trials: list[tuple[dict[str, Any], float]]


@stage("Fit the unadapted model")
def fit_unadapted(folder: Path, source: Entry, settings: MethodSettings, estimator: EstimatorSettings | None) -> None:
    """Fit the classifier on the source as it is."""
    from dagan_core import stages
    from dagan_core.data.datasets import Source

    stages.fit_unadapted(source.load(Source.load), settings, estimator.build() if estimator else None).save(folder)


@stage("Retrain")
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
