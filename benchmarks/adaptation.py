"""The methods of adaptation by name, and one measurement of one of them."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import pandas as pd

from benchmarks import gain, peers
from benchmarks.cases import SET_ASIDE_SITES, SITES, Case, Problem
from benchmarks.scores import Answer, Values, score
from dagan_core import stages
from dagan_core.data.datasets import Source, Target
from dagan_core.data.inferred_source import infer_source
from dagan_core.evaluation.comparison import evaluate
from dagan_core.learners.base_rates import read_base_rates
from dagan_core.learners.sites.correction import fit_site
from dagan_core.profile import population
from dagan_core.scoring.model import Model
from dagan_core.scoring.sites import SITE_COLUMN
from dagan_core.settings import MethodSettings
from dagan_core.tables import TableSettings

SEARCH_SECONDS = 60
INFORMED = {"base rate": 0, "25 labels": 25, "100 labels": 100, "all labels": None}  # by the labels that each is given


def measure(load: Callable[[str, int], Case], name: str, method: str, seed: int) -> Values:
    case = load(name, seed)
    pose, classifier = ORACLES.get(method, (Case.problem, method))
    problem, start, cpu = pose(case), time.perf_counter(), time.process_time()
    answer = METHODS[classifier](problem, seed)
    values: Values = {
        "seconds": round(time.perf_counter() - start, 2),
        "cpu_seconds": round(time.process_time() - cpu, 2),
    }
    if answer.informed and method == "dagan" and name in SITES + SET_ASIDE_SITES:
        values |= {told: score(each, case.truth) for told, each in answer.informed(case.withheld).items()}
    return values | score(answer, case.truth)


def through_stages(problem: Problem, seed: int, **fields: Any) -> Answer:
    """What `AdaptiveClassifier.fit` does, with every setting open and the generators at hand.

    Each query names its site, unless an objective is being measured, which only the general model has.
    """
    (source, targets), settings = prepare(problem), MethodSettings(seed=seed, **fields)
    made = stages.adapt(source, targets, settings)
    model = made.candidate.model
    answer = _answer(replace(model, sites={}) if "objective" in fields else model, problem)
    if not targets:
        return answer
    evaluation = evaluate(source, targets, made.augmented, model, made.unadapted, None, seed)
    claims = {
        name: {
            "estimated_auc": round(target.estimated_auc, 4),
            "interval": [round(end, 4) for end in target.estimated_auc_interval],
            "trusted": target.trusted,
            "two_sample_auc": round(target.two_sample_auc, 4),
        }
        for name, target in evaluation.targets.items()
    }
    informed = partial(_informed, problem, source, made, settings)
    return replace(answer, claims=claims, unadapted=partial(_answer, made.unadapted, problem), informed=informed)


def without_population_critic(problem: Problem, seed: int) -> Answer:
    """As if every site had the source's people."""
    with patch.object(population, "OTHER_PEOPLE", math.inf):
        return through_stages(problem, seed)


def _informed(
    problem: Problem, source: Source, made: stages.Adaptation, settings: MethodSettings, labels: dict[str, pd.Series]
) -> dict[str, Answer]:
    """The answers with each site's base rate, and with its first labels. Those change only its correction."""
    label = source.schema.label
    assert label is not None
    uncorrected = {name: replace(site, correction=None) for name, site in made.candidate.model.sites.items()}

    def site_model(name: str, count: int | None) -> Model:
        known = labels[name].iloc[:count].set_axis(problem.targets[name].index[:count])
        target = Target.prepare(source.encoding, problem.targets[name].assign(**{label.name: known}))
        base_rates = None if len(known) else {name: labels[name].value_counts(normalize=True).to_dict()}
        shares = read_base_rates(base_rates, label, [name]).get(name)
        return fit_site(source, target.beside(source), made.augmented[name], uncorrected[name], settings, shares)[0]

    return {
        told: _answer(replace(made.unadapted, sites={name: site_model(name, count) for name in labels}), problem)
        for told, count in INFORMED.items()
    }


def prepare(problem: Problem) -> tuple[Source, dict[str, Target]]:
    table = pd.concat([problem.features, problem.labels], axis=1)
    source = infer_source(table, table.columns[-1], TableSettings())
    return source, {name: Target.prepare(source.encoding, rows) for name, rows in sorted(problem.targets.items())}


def _answer(model: Model, problem: Problem) -> Answer:
    scored = model.predict_frame(problem.queries.assign(**{SITE_COLUMN: problem.sites} if model.sites else {}))
    return Answer(scored.iloc[:, 1:].set_axis(model.classes, axis=1), scored["prediction"].to_numpy())


METHODS: dict[str, Callable[[Problem, int], Answer]] = {
    **peers.METHODS,
    "gain": gain.impute_and_classify,
    "dagan": through_stages,
    "fast": partial(through_stages, effort="fast"),
    "best": partial(through_stages, effort="best", time_limit=SEARCH_SECONDS),
    "paper": partial(through_stages, method="paper"),
    "separate": through_stages,
    **{name: partial(through_stages, objective=name) for name in ("erm", "gdro", "excess")},
    "no_selection": partial(through_stages, selection=False),
    "no_adversarial": partial(through_stages, adversarial=False),
    "no_population_critic": without_population_critic,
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
