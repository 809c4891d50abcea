"""How often the gate promotes a mere change of seed, and whether it replaces a champion that has not seen the gaps.

The gate sees no target label. The test rows' labels only say afterwards what a promotion would have gained.
"""

from collections.abc import Sequence
from itertools import permutations

from sklearn.metrics import log_loss

from benchmarks.adaptation import prepare
from benchmarks.cases import fresh_case
from benchmarks.scores import Values
from dagan_core import stages
from dagan_core.evaluation.comparison import evaluate
from dagan_core.evaluation.gate import decide
from dagan_core.evaluation.results import Evaluation
from dagan_core.evaluation.settings import GateSettings
from dagan_core.scoring.model import Model
from dagan_core.settings import MethodSettings

CASES = ("housing-mnar-50", "magic-mar-50", "adult-mcar-60-overlap", "eye-mnar-30", "digits-mcar-70")
SEEDS = range(3)


def measure(name: str, method: str, seed: int) -> Values:
    """By kind of champion: the contests, the promotions, and the range of the true gain in log-loss in each."""
    case = fresh_case(name, seed)
    problem = case.problem()
    source, targets = prepare(problem)
    made = [stages.adapt(source, targets, MethodSettings(seed=each)) for each in SEEDS]

    def true_loss(model: Model) -> float:
        return float(log_loss(case.truth, model.predict_proba(problem.queries), labels=model.classes))

    def contest(own: int, champion: Model) -> tuple[Evaluation, float]:
        candidate = made[own].candidate.model
        evaluation = evaluate(source, targets, made[own].augmented, candidate, made[own].unadapted, champion, own)
        return evaluation, round(1 - true_loss(candidate) / true_loss(champion), 4)

    seeds = [contest(own, made[other].candidate.model) for own, other in permutations(SEEDS, 2)]
    unadapted = [contest(own, made[own].unadapted) for own in SEEDS]
    return {"champions": {"another seed": _count(seeds), "unadapted": _count(unadapted)}}


def _count(contests: Sequence[tuple[Evaluation, float]]) -> Values:
    gains = [gain for _, gain in contests]
    promoted = [gain for evaluation, gain in contests if decide(evaluation, GateSettings()).promoted]
    return {
        "contests": len(contests),
        "gains": [min(gains), max(gains)],
        "promoted": len(promoted),
        "promoted_gains": [min(promoted), max(promoted)] if promoted else [],
        "without_allowance": sum(decide(_without_allowance(each), GateSettings()).promoted for each, _ in contests),
    }


def _without_allowance(evaluation: Evaluation) -> Evaluation:
    assert evaluation.over_champion is not None
    return evaluation.model_copy(update={"over_champion": evaluation.over_champion.model_copy(update={"allowance": 0})})
