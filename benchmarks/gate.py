"""The gate's decisions on sound input, beside what each promotion would truly have gained.

The gate sees no test row. Their labels only say afterwards which model was better.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks import cases
from benchmarks.cases import Case
from benchmarks.scores import Values
from dagan_core import stages
from dagan_core.data.datasets import Source, Target
from dagan_core.data.split_rule import SplitRule
from dagan_core.evaluation.comparison import evaluate
from dagan_core.evaluation.gate import decide
from dagan_core.evaluation.predictions import at_site
from dagan_core.evaluation.provenance import History, Provenance, class_counts, digest_rows
from dagan_core.evaluation.results import Evaluation
from dagan_core.evaluation.settings import GateSettings
from dagan_core.scoring.model import Model
from dagan_core.settings import MethodSettings
from dagan_core.tables import infer_schema


def _one_shift_each(shifts: tuple[str, ...]) -> tuple[str, ...]:
    """The tables take the three mechanisms in turn."""
    return tuple(shifts[3 * table + table % 3] for table in range(len(shifts) // 3))


CASES = (*_one_shift_each(cases.VARIETY), "heart", "weather", "sepsis", "icu", "support-diseases")
SET_ASIDE = (*_one_shift_each(cases.SET_ASIDE_VARIETY), *cases.SET_ASIDE_SITES)
SOURCE_ROWS, TARGET_ROWS, TEST_ROWS = 2_400, 1_200, 5_000  # time limits
WITH_EVERY_SITE = ("heart", "support-diseases")  # likewise: the other cases have their first site alone
EARLIER_SHARE, LABELS = 0.6, 100

# The candidate, and the champion that it meets. "<name> unadapted" is that version's unadapted model.
CONTESTS = {
    "another seed": [("whole", "reseeded"), ("reseeded", "whole")],
    "more source rows": [("whole", "earlier"), ("reseeded", "earlier")],
    "fewer source rows": [("earlier", "whole"), ("earlier", "reseeded")],
    "new sites": [("whole", "whole unadapted"), ("reseeded", "earlier unadapted"), ("earlier", "earlier unadapted")],
    "first labels": [("labelled", "whole"), ("labelled", "earlier")],
}


@dataclass(frozen=True)
class Version:
    """What one run trained, and from what."""

    frame: pd.DataFrame
    source: Source
    targets: dict[str, Target]
    made: stages.Adaptation
    seed: int


def measure(name: str, method: str, seed: int) -> Values:
    """Each decision: its kind, its outcome, and the candidate's true gain in log-loss."""
    case = load(name, seed)
    found = contests(case, train(case, seed))
    return {"decisions": [[kind, decide(scores, GateSettings()).outcome, gain] for kind, scores, gain in found]}


def contests(case: Case, versions: dict[str, Version]) -> Iterator[tuple[str, Evaluation, float]]:
    models = {name: version.made.candidate.model for name, version in versions.items()}
    models |= {f"{name} unadapted": version.made.unadapted for name, version in versions.items()}

    @cache
    def true_loss(name: str) -> float:
        losses = []
        for site, rows in case.tests.items():
            model = at_site(models[name], site)
            known = rows[rows[case.label].isin(model.classes)]
            losses.append(log_loss(known[case.label], model.predict_proba(known), labels=model.classes))
        return float(np.mean(losses))

    for kind, pairs in CONTESTS.items():
        for own, other in pairs:
            scores = _evaluate(versions[own], models[other], versions[other.split()[0]], other in versions)
            yield kind, scores, round(1 - true_loss(own) / true_loss(other), 4)


def _evaluate(version: Version, champion: Model, origin: Version, adapted: bool) -> Evaluation:
    source, made = version.source, version.made
    assert origin.source.rule is not None
    provenance = Provenance(
        rule=origin.source.rule,
        class_counts=class_counts(origin.source),
        trained_on=[],
        label_buckets={},
        two_sample_aucs={site: rows.two_sample_auc for site, rows in origin.made.augmented.items() if adapted},
        rows_digest=digest_rows(origin.source, origin.targets.values() if adapted else []),
        seed=origin.seed,
    )
    history = History.of(provenance, source, lambda: version.frame)
    models = made.candidate.model, made.unadapted, champion
    return evaluate(
        source,
        version.targets,
        made.augmented,
        *models,
        version.seed,
        cross_fitted=made.candidate.cross_fitted,
        history=history,
    )


def load(name: str, seed: int) -> Case:
    case = (cases.stored_case if name in (*cases.SITES, *cases.SET_ASIDE_SITES) else cases.fresh_case)(name, seed)

    def sample(rows: pd.DataFrame, most: int) -> pd.DataFrame:
        return rows.sample(min(len(rows), most), random_state=seed)

    sites = sorted(case.targets)[: None if name in WITH_EVERY_SITE else 1]
    targets = {site: sample(case.targets[site], TARGET_ROWS) for site in sites}
    tests = {site: sample(case.tests[site], TEST_ROWS) for site in targets}
    return replace(case, source=sample(case.source, SOURCE_ROWS), targets=targets, tests=tests)


def train(case: Case, seed: int) -> dict[str, Version]:
    def version(frame: pd.DataFrame, own_seed: int, before: Version | None = None) -> Version:
        inherited = SplitRule.from_dict(before.source.rule) if before and before.source.rule else None
        source = Source.prepare(frame, infer_schema(frame, case.label), inherited=inherited)
        targets = {site: Target.prepare(source.encoding, rows) for site, rows in case.targets.items()}
        return Version(frame, source, targets, stages.adapt(source, targets, _settings(own_seed)), own_seed)

    earlier = version(case.source.head(int(EARLIER_SHARE * len(case.source))), seed)
    whole, reseeded = (version(case.source, each, earlier) for each in (seed, seed + 1))
    return {"earlier": earlier, "whole": whole, "reseeded": reseeded, "labelled": _with_labels(case, whole, seed)}


def _with_labels(case: Case, version: Version, seed: int) -> Version:
    source, made, targets = version.source, version.made, {}
    for site, rows in case.targets.items():
        labelled = rows.assign(**{case.label: case.withheld[site].loc[rows.index[:LABELS]].astype(object)})
        targets[site] = Target.prepare(source.encoding, labelled).beside(source)
    candidate = stages.retrain(source, targets, made.generators, made.augmented, made.unadapted, _settings(seed))
    return replace(version, targets=targets, made=replace(made, candidate=candidate))


def _settings(seed: int) -> MethodSettings:
    return MethodSettings(effort="fast", seed=seed)
