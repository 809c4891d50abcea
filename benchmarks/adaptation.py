"""The methods of adaptation by name, and one measurement of one of them."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from benchmarks import gain, peers
from benchmarks.cases import Case, Problem
from benchmarks.scores import Answer, Values, score
from dagan_core import AdaptiveClassifier, stages
from dagan_core.data.datasets import Source, Target
from dagan_core.scoring.model import Model
from dagan_core.settings import MethodSettings
from dagan_core.tables import infer_schema

SEARCH_SECONDS = 60


def measure(load: Callable[[str, int], Case], name: str, method: str, seed: int) -> Values:
    case = load(name, seed)
    pose, classifier = ORACLES.get(method, (Case.problem, method))
    problem, start = pose(case), time.perf_counter()
    answer = METHODS[classifier](problem, seed)
    return {"seconds": round(time.perf_counter() - start, 2)} | score(answer, case.truth)


def through_estimator(problem: Problem, seed: int, **parameters: Any) -> Answer:
    estimator = AdaptiveClassifier(random_state=seed, **parameters)
    estimator.fit(problem.features, problem.labels, targets=problem.targets or None)
    answer = _answer(estimator.model_, problem)
    if not problem.targets:
        return answer
    claims = {
        name: {
            "estimated_auc": round(target.estimated_auc, 4),
            "interval": [round(end, 4) for end in target.estimated_auc_interval],
            "trusted": target.trusted,
            "two_sample_auc": round(target.two_sample_auc, 4),
        }
        for name, target in estimator.evaluation_.targets.items()
    }
    return replace(answer, claims=claims, unadapted=partial(_answer, estimator.unadapted_, problem))


def through_stages(problem: Problem, seed: int, **fields: Any) -> Answer:
    """For the settings that the estimator does not offer."""
    made = stages.adapt(*prepare(problem), MethodSettings(seed=seed, **fields))
    claims = {name: {"two_sample_auc": round(rows.two_sample_auc, 4)} for name, rows in made.augmented.items()}
    return replace(_answer(made.candidate.model, problem), claims=claims)


def prepare(problem: Problem) -> tuple[Source, dict[str, Target]]:
    table = pd.concat([problem.features, problem.labels], axis=1)
    source = Source.prepare(table, infer_schema(table, label=table.columns[-1]))
    return source, {name: Target.prepare(source.encoding, rows) for name, rows in sorted(problem.targets.items())}


def _answer(model: Model, problem: Problem) -> Answer:
    proba = model.predict_proba(problem.queries)
    return Answer(pd.DataFrame(proba, columns=model.classes), model.classes[model.decide(proba)])


METHODS: dict[str, Callable[[Problem, int], Answer]] = {
    **peers.METHODS,
    "gain": gain.impute_and_classify,
    "dagan": through_estimator,
    "fast": partial(through_estimator, effort="fast"),
    "best": partial(through_estimator, effort="best", time_limit=SEARCH_SECONDS),
    "paper": partial(through_estimator, method="paper"),
    "separate": through_stages,
    **{name: partial(through_stages, objective=name) for name in ("erm", "gdro", "excess")},
    "no_selection": partial(through_stages, selection=False),
    "no_adversarial": partial(through_stages, adversarial=False),
    "no_coupling": partial(through_stages, coupling=False),
    **{f"paper_{name}": partial(through_stages, method="paper", data_generator=name) for name in ("lstm", "mlp")},
    **{f"paper_{name}": partial(through_stages, method="paper", objective=name) for name in ("erm", "gdro")},
}
# The only methods that see the targets' labels: the problem that each is given, and the classifier that it trains.
ORACLES = {
    "oracle": (Case.oracle_problem, "unadapted"),
    "pooled": (Case.pooled_problem, "unadapted"),
    "dagan_oracle": (Case.oracle_problem, "dagan"),
}
