"""The product, as the benchmarks call it: through its estimator, or stage by stage where work can be shared."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from joblib import Memory

from benchmarks.cases import Problem
from benchmarks.records import SCRATCH, engine_digest
from benchmarks.scores import Answer
from dagan_core import AdaptiveClassifier, stages
from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.scoring.model import Model
from dagan_core.settings import MethodSettings
from dagan_core.tables import infer_schema

# Generators depend on one target alone, and the unadapted model on none, so many measurements have them in common.
_shared = Memory(SCRATCH / "stages", verbose=0)
MOST_SHARED_BYTES = "2G"
SEARCH_SECONDS = 60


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
    settings = MethodSettings(seed=seed, **fields)
    per_target = settings.model_dump(exclude={"objective"})
    table, paper = pd.concat([problem.features, problem.labels], axis=1), settings.method == "paper"
    engine = engine_digest(paper, without="classifiers")
    source = _source(table)
    targets = {name: Target.prepare(source.encoding, rows) for name, rows in sorted(problem.targets.items())}
    generators, augmented = {}, {}
    for name in targets:
        generators[name], augmented[name] = _augment(engine, table, problem.targets[name], per_target)
    unadapted = _unadapted(engine_digest(paper), table, settings.model_dump(include={"method", "effort", "seed"}))
    candidate = stages.retrain(source, targets, generators, augmented, unadapted, settings)
    _shared.reduce_size(MOST_SHARED_BYTES)
    claims = {name: {"two_sample_auc": round(rows.two_sample_auc, 4)} for name, rows in augmented.items()}
    return replace(_answer(candidate.model, problem), claims=claims)


def _source(table: pd.DataFrame) -> Source:
    return Source.prepare(table, infer_schema(table, label=table.columns[-1]))


@_shared.cache
def _augment(engine: str, table: pd.DataFrame, rows: pd.DataFrame, fields: dict[str, Any]) -> tuple[Any, Augmented]:
    source, settings = _source(table), MethodSettings(**fields)
    target = Target.prepare(source.encoding, rows)
    generators = stages.train_generators(source, target, settings)
    return generators, stages.augment(generators, source, target, settings)


@_shared.cache
def _unadapted(engine: str, table: pd.DataFrame, fields: dict[str, Any]) -> Model:
    return stages.fit_unadapted(_source(table), MethodSettings(**fields))


def _answer(model: Model, problem: Problem) -> Answer:
    proba = model.predict_proba(problem.queries)
    return Answer(pd.DataFrame(proba, columns=model.classes), model.classes[model.decide(proba)])


METHODS: dict[str, Callable[[Problem, int], Answer]] = {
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
