"""Runs without a registry, and without generators: the source is given the gaps of random target rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier

from dagan_core import stages
from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.data.split_rule import SplitRule
from dagan_core.evaluation.comparison import evaluate
from dagan_core.evaluation.gate import decide
from dagan_core.evaluation.provenance import History, Provenance
from dagan_core.evaluation.results import Decision, Evaluation
from dagan_core.evaluation.settings import GateSettings
from dagan_core.scoring.model import Model
from dagan_core.settings import MethodSettings
from dagan_core.tables.inference import infer_schema
from dagan_core.tables.settings import TableSettings


@dataclass
class Version:
    source: Source
    targets: dict[str, Target]
    model: Model
    provenance: Provenance
    evaluation: Evaluation
    decision: Decision


def _patients(rows, seed, lacking=(), shift=0.0):
    """`shift` moves the log-odds of the label."""
    rng = np.random.default_rng(seed)
    health = rng.normal(size=rows)
    frame = pd.DataFrame({name: (health + 0.7 * rng.normal(size=rows)).round(2) for name in "abcd"})
    frame["grade"] = rng.integers(4, size=rows)
    frame["ward"] = rng.choice(["north", "south", "east"], rows)
    ill = 2.5 * frame.a + 0.5 * frame.b + shift + rng.logistic(size=rows) > 0
    return frame.assign(**dict.fromkeys(lacking, np.nan), y=np.where(ill, "ill", "well"))


def _run(frame, sites, champion=None, *, batches=None, two_sample_auc=0.5, base_rates=None, leaves=4, seed=0, **table):
    inherited = SplitRule.from_dict(champion.provenance.rule) if champion else None
    source = Source.prepare(frame, infer_schema(frame, "y", TableSettings(**table)), inherited=inherited)
    targets = {name: Target.prepare(source.encoding, rows, batches).beside(source) for name, rows in sites.items()}
    augmented, rows = {}, len(source.rows)
    for name, target in targets.items():
        missing = np.isnan(target.values[np.random.default_rng(0).integers(len(target.rows), size=(1, rows))])
        augmented[name] = Augmented(np.where(missing, np.nan, source.values), np.arange(rows), two_sample_auc, 0.0)
    trees = LGBMClassifier(num_leaves=leaves, n_estimators=25, learning_rate=0.25, n_jobs=1, verbosity=-1)
    settings = MethodSettings(effort="fast")
    unadapted = stages.fit_unadapted(source, settings, trees)
    made = stages.retrain(
        source, targets, dict.fromkeys(targets), augmented, unadapted, settings, trees, base_rates=base_rates
    )
    history = champion and History.of(champion.provenance, source, lambda: frame)
    models = made.model, unadapted, champion and champion.model
    found = evaluate(source, targets, augmented, *models, seed, cross_fitted=made.cross_fitted, history=history)
    provenance = Provenance.of(source, targets, made.cross_fitted, found, seed)
    return Version(source, targets, made.model, provenance, found, decide(found, GateSettings()))


@pytest.fixture(scope="session")
def patients():
    return _patients


@pytest.fixture(scope="session")
def run():
    return _run


@pytest.fixture(scope="session")
def table():
    return _patients(1500, 0)


@pytest.fixture(scope="session")
def clinic():
    """A site that lacks the best column. The champion has not seen it."""
    return _patients(600, 1, lacking="a")


@pytest.fixture(scope="session")
def champion(table):
    return _run(table, {"town": _patients(300, 2).drop(columns="y")})
