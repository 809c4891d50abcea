"""The stage that judges the candidate against the unadapted model and the champion."""

from pathlib import Path

from dagan.tasks.cache.stage import stage
from dagan.tasks.cache.store import Entry, load_each
from dagan.tasks.registry.loading import RegisteredVersion
from dagan_core.evaluation.results import Evaluation
from dagan_core.scoring.errors import InputError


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
        rival, fault = champion.load(rows.rows.head) if champion else None, None
    except InputError as error:
        rival, fault = None, str(error)
    evaluation = evaluate(
        rows,
        load_each(targets, Target.load),
        load_each(augmented, Augmented.load),
        candidate.load(Model.load),
        unadapted.load(Model.load),
        rival,
        seed,
    )
    fault = fault or evaluation.champion_fault
    if fault and private:
        fault = "it refused them (`dagan predict` on the source shows why)"
    return evaluation.model_copy(update={"champion_fault": fault})
