import numpy as np
import pandas as pd
import pytest

from dagan_core.data.datasets import Source, Target
from dagan_core.tables.inference import infer_schema


def prepare(frame):
    return Source.prepare(frame, infer_schema(frame, "label"))


def test_a_row_stays_held_out_when_rows_are_added_and_reordered(simulate):
    table = simulate(2000, 0)
    later = pd.concat([simulate(500, 1), table[::-1]], ignore_index=True)[table.columns[::-1]]
    holdout = prepare(table).parts.holdout
    assert holdout.mean() == pytest.approx(0.15, abs=0.03)
    assert (prepare(later).parts.holdout[:499:-1] == holdout).all()


def test_duplicates_never_straddle_two_parts(simulate):
    table = simulate(300, 0)
    source = prepare(pd.concat([table, table[:100]], ignore_index=True))
    assert (np.array(source.parts) == np.array(prepare(table).parts)).all()


def test_a_table_of_few_distinct_rows_trains_on_every_kind():
    table = pd.DataFrame({"colour": list("abcdefgh") * 50, "label": [0, 1] * 200})
    source = prepare(table)
    assert set(table["colour"][source.parts.training]) == set(table["colour"][source.parts.holdout]) == set("abcdefgh")


def test_rows_without_a_label_are_in_no_part(simulate):
    table = simulate(200, 0)
    table.loc[:49, "label"] = None
    source = prepare(table)
    assert (source.parts.training * 1 + source.parts.validation + source.parts.holdout).tolist() == [0] * 50 + [1] * 150


def test_a_targets_labels_split_in_half_however_their_header_is_written(simulate):
    labelled = simulate(1000, 1).rename(columns={"label": " LABEL"})
    labelled.loc[600:, " LABEL"] = None
    target = Target.prepare(prepare(simulate(100, 0)).encoding, labelled)
    assert sorted(
        [*np.flatnonzero(target.parts.training | target.parts.validation), *target.holdout_rows().units]
    ) == list(range(600))
    assert target.parts.holdout.sum() == pytest.approx(300, abs=40)
    assert target.parts.validation.sum() == pytest.approx(50, abs=20)
