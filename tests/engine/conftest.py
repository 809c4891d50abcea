from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from dagan_core import stages
from dagan_core.data.datasets import Source, Target
from dagan_core.settings import BUDGETS, MethodSettings
from dagan_core.tables.inference import infer_schema


def _simulate(rows, seed):
    """Correlated measurements, a category and a label that depends on them all."""
    random = np.random.default_rng(seed)
    health = random.normal(size=rows)
    frame = pd.DataFrame({name: health + 0.6 * random.normal(size=rows) for name in ("a", "b", "c", "d")})
    frame["ward"] = np.where(health + random.normal(size=rows) > 0, "north", "south")
    score = 2 * frame["a"] - frame["b"] + frame["c"] + random.logistic(size=rows)
    return frame.assign(label=np.where(score > 0, "ill", "well"))


def _adapt(source, target, **settings):
    settings = MethodSettings(**{"effort": "fast", **settings})
    source = Source.prepare(source, infer_schema(source, "label"))
    target = Target.prepare(source.encoding, target.drop(columns="label"))
    generators = stages.train_generators(source, target, settings)
    return source, target, generators, stages.augment(generators, source, target, settings)


@pytest.fixture(scope="session")
def simulate():
    return _simulate


@pytest.fixture(scope="session")
def adapt():
    return _adapt


@pytest.fixture
def brief(monkeypatch):
    """Every stage runs, but for a few steps: for tests of what holds however little is learnt."""
    few = {"masked_steps": 6, "sweeps": 2, "mask_steps": 4, "copies": 2, "trees": 30, "network_steps": 20}
    for effort, budget in BUDGETS.items():
        monkeypatch.setitem(BUDGETS, effort, replace(budget, **few, network_width=16))
