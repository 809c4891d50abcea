"""How often the gate promotes a mere change of seed, and whether it replaces a champion that has not seen the gaps.

    DAGAN_DATA=... python -m benchmarks.gate

rewrites the table in docs/evaluation.md. The gate sees no target label. The test rows' labels only say afterwards what
a promotion would have gained.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from benchmarks.cases import Case, fresh_case
from benchmarks.records import ROOT
from benchmarks.report.page import fill_blocks
from benchmarks.report.view import table
from dagan_core import stages
from dagan_core.data.datasets import Source, Target
from dagan_core.evaluation.comparison import evaluate
from dagan_core.evaluation.gate import decide
from dagan_core.evaluation.metrics import log_loss
from dagan_core.evaluation.results import Evaluation
from dagan_core.evaluation.settings import GateSettings
from dagan_core.scoring.model import Model
from dagan_core.settings import MethodSettings
from dagan_core.tables.inference import infer_schema

CASES = ("housing-mnar-50", "magic-mar-50", "adult-mcar-60-overlap", "eye-mnar-30", "digits-mcar-70")
SEEDS = 3
SEED, UNADAPTED = "another seed", "unadapted"


def contests(case: Case) -> Iterator[tuple[str, Evaluation, float]]:
    """Each contest's kind of champion, its evaluation, and the candidate's true gain in log-loss on the test rows."""
    schema = infer_schema(case.source, case.label)
    assert schema.label is not None
    source = Source.prepare(case.source, schema)
    targets = {name: Target.prepare(source.encoding, rows) for name, rows in case.targets.items()}
    tests = [(schema.label.encode(rows[case.label]), rows) for rows in case.tests.values()]

    def true_loss(model: Model) -> float:
        return float(np.mean([log_loss(labels, model.predict_proba(rows)) for labels, rows in tests]))

    augmented, unadapted, adapted = {}, {}, {}
    for seed in range(SEEDS):
        settings = MethodSettings(seed=seed)
        generators = {name: stages.train_generators(source, target, settings) for name, target in targets.items()}
        augmented[seed] = {name: stages.augment(generators[name], source, targets[name], settings) for name in targets}
        unadapted[seed] = stages.fit_unadapted(source, settings)
        adapted[seed] = stages.retrain(source, targets, generators, augmented[seed], unadapted[seed], settings).model

    champions = [(SEED, seed, adapted[other]) for seed, other in permutations(adapted, 2)]
    champions += [(UNADAPTED, seed, unadapted[seed]) for seed in adapted]
    for kind, seed, champion in champions:
        evaluation = evaluate(source, targets, augmented[seed], adapted[seed], unadapted[seed], champion, seed)
        yield kind, evaluation, 1 - true_loss(adapted[seed]) / true_loss(champion)


def without_allowance(evaluation: Evaluation) -> Evaluation:
    assert evaluation.over_champion is not None
    return evaluation.model_copy(update={"over_champion": evaluation.over_champion.model_copy(update={"allowance": 0})})


def promotes(evaluation: Evaluation) -> bool:
    return decide(evaluation, GateSettings()).promoted


def rows_of(name: str) -> Iterator[list[str]]:
    results = list(contests(fresh_case(name, 0)))
    for kind in (SEED, UNADAPTED):
        judged = [(evaluation, gain) for champion, evaluation, gain in results if champion == kind]
        gains = [gain for _, gain in judged]
        promoted = [gain for evaluation, gain in judged if promotes(evaluation)]
        unchecked = sum(promotes(without_allowance(evaluation)) for evaluation, _ in judged)
        of_all = f"of {len(judged)}"
        yield [name, kind, spread(gains), f"{len(promoted)} {of_all}", spread(promoted), f"{unchecked} {of_all}"]


def spread(gains: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{end(gains):+.1%}" for end in (min, max))) if gains else ""


def main() -> None:
    header = ["case", "champion", "true gain", "promoted", "true gain of those", "promoted with no allowance"]
    written = table(header, (row for name in CASES for row in rows_of(name)))
    fill_blocks(ROOT / "docs" / "evaluation.md", {"gate": written})
    print(written)


if __name__ == "__main__":
    main()
