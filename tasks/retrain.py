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
    from dagan_core.learners.base_rates import BaseRates


class Searched(BaseModel):
    """The (settings, loss) pairs that a search tried."""

    trials: list[tuple[dict[str, Any], float]]


class Fitted(Searched):
    """With the unadapted model's share in the general model."""

    unadapted_share: float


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
    base_rates: "BaseRates | None" = None,
) -> Models:
    """Wait for the earlier stages, and fit the candidate."""
    estimator, each = data.workspace.config.estimator, settings.for_each_model(len(augmented))
    sites = {
        name: retrain_for_site.submit(data.workspace, data.source, generators[name], rows, each, estimator, about=name)
        for name, rows in augmented.items()
    }
    inputs = data.source, data.targets, finished(generators), finished(augmented), unadapted.result(), finished(sites)
    rates = {name: dict(shares) for name, shares in (base_rates or {}).items()}
    candidate = retrain_classifier(data.workspace, *inputs, settings, estimator, rates)
    return Models(candidate, unadapted.result())


@stage("Fit the unadapted model", reads={"method", "effort", "seed", "device", "time_limit"})
def fit_on_source(folder: Path, source: Entry, settings: MethodSettings, estimator: EstimatorSettings | None) -> None:
    """Fit the classifier on the source as it is."""
    from dagan_core import stages
    from dagan_core.data.datasets import Source

    stages.fit_unadapted(source.load(Source.load), settings, estimator.build() if estimator else None).save(folder)


@stage("Retrain", reads=MethodSettings.model_fields.keys() - {"objective"})
def retrain_for_site(
    folder: Path,
    source: Entry,
    generators: Entry,
    augmented: Entry,
    settings: MethodSettings,
    estimator: EstimatorSettings | None,
) -> Searched:
    """Fit one site's own members, which neither its labels nor any other site affects."""
    from dagan_core import stages
    from dagan_core.data.augmented import Augmented
    from dagan_core.data.datasets import Source
    from dagan_core.scoring.model import Model, WeightedMember

    rows, made = source.load(Source.load), ([generators.load(stages.load_generators)], [augmented.load(Augmented.load)])
    adapted = stages.fit_adapted(rows, *made, settings, estimator.build() if estimator else None, progress.reporter())
    Model(rows.encoding, [WeightedMember(member) for member in adapted.members]).save(folder)
    return Searched(trials=adapted.trials)


@stage("Retrain", reads=MethodSettings.model_fields.keys())
def retrain_classifier(
    folder: Path,
    source: Entry,
    targets: dict[str, Entry],
    generators: dict[str, Entry],
    augmented: dict[str, Entry],
    unadapted: Entry,
    sites: dict[str, Entry],
    settings: MethodSettings,
    estimator: EstimatorSettings | None,
    base_rates: "BaseRates",
) -> Fitted:
    """Weigh and correct each site's members, and fit the general model for all the targets."""
    from dagan_core import stages
    from dagan_core.data.augmented import Augmented
    from dagan_core.data.cross_fitted import save_cross_fitted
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
        base_rates,
        {
            name: stages.Adapted(site.load(Model.load).members, site.result(Searched).trials)
            for name, site in sites.items()
        },
    )
    candidate.model.save(folder)
    save_cross_fitted(folder, candidate.cross_fitted)
    return Fitted(unadapted_share=candidate.unadapted_share, trials=candidate.trials)
