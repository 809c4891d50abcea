"""The stage that judges the candidate against the unadapted model and the champion."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dagan.tasks.cache.stage import Pending, finished, stage
from dagan.tasks.cache.store import Entry, load_each
from dagan.tasks.registry.loading import RegisteredVersion
from dagan.tasks.registry.registry import Registry
from dagan_core.evaluation.results import Evaluation
from dagan_core.scoring.errors import InputError

if TYPE_CHECKING:
    from dagan.tasks.retrain import Models
    from dagan.tasks.validate.run import Validated


@dataclass(frozen=True)
class Comparison:
    """The candidate's scores beside those of the `incumbent`, the version that it had to beat."""

    scores: Evaluation
    incumbent: RegisteredVersion | None


def evaluate(
    data: "Validated", augmented: dict[str, Pending], models: "Models", registry: Registry, seed: int
) -> Comparison:
    """Compare the candidate with the champion. Hold the registry's lock until the result has been acted on."""
    workspace, incumbent = data.workspace, _incumbent(registry, models.candidate)
    inputs = data.source, data.targets, finished(augmented), models.candidate, models.unadapted, incumbent
    entry = evaluate_candidate(workspace, *inputs, seed, workspace.rows_must_stay)
    return Comparison(entry.result(Evaluation), incumbent)


def _incumbent(registry: Registry, candidate: Entry) -> RegisteredVersion | None:
    """The champion, or for a candidate whose place is settled, the version that it was judged against."""
    known = registry.find(candidate.identity)
    number = known.compared_with if known and registry.is_settled(known) else registry.get_alias("champion")
    exists = any(version.version == number for version in registry.versions())
    return RegisteredVersion.of(registry, number) if number is not None and exists else None


@stage("Evaluate")
def evaluate_candidate(
    folder: Path,
    source: Entry,
    targets: dict[str, Entry],
    augmented: dict[str, Entry],
    candidate: Entry,
    unadapted: Entry,
    champion: RegisteredVersion | None,
    seed: int,
    private: bool,
) -> Evaluation:
    """Compare the three models on held-out rows re-masked like each target, and on any labels that targets have."""
    from dagan_core.data.augmented import Augmented
    from dagan_core.data.datasets import Source, Target
    from dagan_core.evaluation.comparison import evaluate
    from dagan_core.scoring.model import Model

    rows = source.load(Source.load)
    try:
        incumbent, fault = champion.load(rows.rows.head) if champion else None, None
    except InputError as error:
        incumbent, fault = None, str(error)
    evaluation = evaluate(
        rows,
        load_each(targets, Target.load),
        load_each(augmented, Augmented.load),
        candidate.load(Model.load),
        unadapted.load(Model.load),
        incumbent,
        seed,
    )
    fault = fault or evaluation.champion_fault
    if fault and private:
        fault = "it refused them (`dagan predict` on the source shows why)"
    return evaluation.model_copy(update={"champion_fault": fault})
