from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from dagan.tasks.report.content import RunReport, TargetReport
from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.evaluation.comparison import evaluate
from dagan_core.evaluation.gate import decide
from dagan_core.evaluation.settings import GateSettings
from dagan_core.profile.missingness_map import map_missingness
from dagan_core.profile.shift import profile_shift
from dagan_core.scoring.schema import Column, Label, Schema
from dagan_core.synthetic.injection import inject


class RowSum:
    classes = (0, 1)

    def __init__(self, gap):
        self.gap = gap

    def predict_proba(self, frame):
        one = 1 / (1 + np.exp(-2 * frame.fillna(self.gap).mean(axis=1)))
        return np.column_stack([1 - one, one])


def _make_report(columns=("age", "weight", "pulse"), targets=("clinic",), rows=3000, champion=True, **fields):
    """A real profile, evaluation and decision on simulated rows. Every target lacks all columns but the first."""
    rng = np.random.default_rng(0)
    schema = Schema(tuple(Column(name, "number") for name in columns), Label("y", (0, 1)))
    frame = pd.DataFrame(rng.normal(size=(rows, len(columns))) + rng.normal(size=(rows, 1)), columns=list(columns))
    source = Source.prepare(frame.assign(y=(frame.mean(axis=1) + rng.normal(size=rows) > 0).astype(int)), schema)
    gappy = inject(frame, "mar", 0.4, columns[1:])
    target, augmented = (
        Target.prepare(source.encoding, gappy),
        Augmented(gappy.to_numpy()[None], np.arange(rows), 0.9, 0.0),
    )
    evaluation = evaluate(
        source,
        dict.fromkeys(targets, target),
        dict.fromkeys(targets, augmented),
        RowSum(gap=0),
        RowSum(gap=5),
        RowSum(gap=4) if champion else None,
        seed=0,
    )
    curves = {"critic_loss": [(step, 1 / step) for step in range(1, 200)], "once": [(5, 1.0)], "lost": [(1, np.nan)]}
    profile = profile_shift(source.rows, target.rows, schema)
    shown = TargetReport(profile=profile, augmented=map_missingness(gappy), curves=curves, kept_step=50)
    defaults = {"name": "risk", "label": "y", "version": 2, "champion": 1 if champion else None, "source_rows": rows}
    return RunReport(
        created=datetime(2030, 1, 1, tzinfo=UTC),
        decision=decide(evaluation, GateSettings()),
        evaluation=evaluation,
        targets=dict.fromkeys(targets, shown),
        **defaults | fields,
    )


@pytest.fixture(scope="session")
def make_report():
    return _make_report
