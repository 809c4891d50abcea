"""The stage that judges the candidate against the unadapted model and the champion."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dagan.tasks.cache.stage import Pending, finished, stage
from dagan.tasks.cache.store import Entry, load_each
from dagan.tasks.registry.loading import RegisteredVersion
from dagan.tasks.registry.registry import Registry
from dagan.tasks.validate.source import SourceEntry
from dagan_core.evaluation.results import Evaluation

if TYPE_CHECKING:
    from dagan.tasks.retrain import Models
    from dagan.tasks.validate.run import Validated
    from dagan_core.data.datasets import Source
    from dagan_core.evaluation.predictions import Classifier
    from dagan_core.evaluation.provenance import History, Provenance


@dataclass(frozen=True)
class Comparison:
    """The candidate's scores beside those of the `incumbent`, the version that it had to beat."""

    scores: Evaluation
    incumbent: RegisteredVersion | None
    entry: Entry

    @property
    def provenance(self) -> "Provenance":
        """The candidate's, to be stored with it."""
        from dagan_core.evaluation.provenance import Provenance

        return self.entry.load(Provenance.load)


def evaluate(
    data: "Validated", augmented: dict[str, Pending], models: "Models", registry: Registry, seed: int
) -> Comparison:
    """Compare the candidate with the champion. Hold the registry's lock until the result has been acted on."""
    incumbent = _incumbent(registry, models.candidate)
    inputs = data.source, data.targets, finished(augmented), models.candidate, models.unadapted, incumbent
    entry = evaluate_candidate(data.workspace, *inputs, seed)
    return Comparison(entry.result(Evaluation), incumbent, entry)


def _incumbent(registry: Registry, candidate: Entry) -> RegisteredVersion | None:
    """The champion, or for a candidate whose place is settled, the version that it was judged against."""
    known = registry.find(candidate.identity)
    number = known.compared_with if known and registry.is_settled(known) else registry.get_alias("champion")
    exists = any(version.version == number for version in registry.versions())
    return RegisteredVersion.of(registry, number) if number is not None and exists else None


@stage("Evaluate")
def evaluate_candidate(
    folder: Path,
    source: SourceEntry,
    targets: dict[str, Entry],
    augmented: dict[str, Entry],
    candidate: Entry,
    unadapted: Entry,
    champion: RegisteredVersion | None,
    seed: int,
) -> Evaluation:
    """Compare the three models on held-out rows re-masked like each target, and on any labels that targets have."""
    from dagan_core.data.augmented import Augmented
    from dagan_core.data.cross_fitted import load_cross_fitted
    from dagan_core.data.datasets import Source, Target
    from dagan_core.evaluation.comparison import evaluate
    from dagan_core.evaluation.predictions import ChampionFault
    from dagan_core.evaluation.provenance import Provenance
    from dagan_core.scoring.model import Model

    rows, sites = source.load(Source.load), load_each(targets, Target.load)
    cross_fitted, incumbent, history, fault = candidate.load(load_cross_fitted), None, None, None
    try:
        incumbent, history = _with_history(champion, source, rows) if champion else (None, None)
    except ChampionFault as error:
        fault = error.clause
    models = candidate.load(Model.load), unadapted.load(Model.load), incumbent
    made = load_each(augmented, Augmented.load)
    evaluation = evaluate(rows, sites, made, *models, seed, cross_fitted=cross_fitted, history=history)
    Provenance.of(rows, sites, cross_fitted, evaluation, seed).save(folder)
    return evaluation.model_copy(update={"champion_fault": fault or evaluation.champion_fault})


def _with_history(champion: RegisteredVersion, entry: SourceEntry, source: "Source") -> tuple["Classifier", "History"]:
    from dagan.tasks.registry.user_model import UserModel
    from dagan_core.evaluation.provenance import History

    model = champion.load(source.rows.head)
    if isinstance(model, UserModel):
        stand_in = model.stand_in(source)
        return model, History(learnt=source.parts.learnt if stand_in else None, stand_in=stand_in)
    provenance = champion.provenance()
    return model, History.of(provenance, source, entry.raw_rows) if provenance else History()
