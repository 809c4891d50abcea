import numpy as np
import pandas as pd
import pytest

from dagan_core.data.datasets import Source, Target
from dagan_core.data.inferred_source import infer_source
from dagan_core.scoring.errors import InputError
from dagan_core.splits import imputer_folds
from dagan_core.tables.inference import infer_schema
from dagan_core.tables.settings import TableSettings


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


def coarse_table(rows, seed, columns=5):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({f"c{n}": rng.choice(list("xyz"), rows, p=[0.7, 0.2, 0.1]) for n in range(columns)})
    return table.assign(label=rng.random(rows) < np.where(table.c0 == "x", 0.03, 0.3))


@pytest.mark.parametrize("columns", [2, 5, 9, 14])
def test_rows_that_are_equal_by_chance_are_kept_and_whole_copies_are_not(columns):
    table = coarse_table(2000, columns, columns)
    assert len(prepare(table).rows) == 2000
    assert len(prepare(pd.concat([table] * 3).sample(frac=1, random_state=0)).rows) == 2000


def test_a_part_that_is_appended_again_is_found_in_a_coarse_table():
    table = coarse_table(2000, 0)
    assert prepare(pd.concat([table, table[300:900]])).positions.tolist() == list(range(2000))
    assert len(prepare(table.sort_values(list(table))).rows) == 2000


def test_copies_do_not_make_a_rare_value_look_common(simulate):
    table = simulate(300, 0)
    table.loc[:1, "ward"] = "Ada Lovelace"
    once, thrice = (infer_source(pd.concat([table] * n), "label", TableSettings()) for n in (1, 3))
    assert thrice.schema == once.schema


def test_an_id_shows_the_copies_in_a_coarse_table():
    table = coarse_table(2000, 0).assign(row_id=np.arange(2000) + 500)
    assert prepare(pd.concat([table, table.sample(700, random_state=0)])).positions.tolist() == list(range(2000))


def test_a_person_has_one_part_and_takes_the_same_side_at_a_target(simulate):
    table, site = (simulate(900, seed).assign(patient_id=np.arange(900) // 3 + 150 * seed) for seed in (0, 1))
    source = prepare(table)
    target = Target.prepare(source.encoding, site).beside(source)
    assert (np.array(source.parts).reshape(3, 300, 3).std(axis=2) == 0).all()
    assert (target.parts.holdout[:450] == source.parts.holdout[450:]).all()
    given = Source.prepare(plain := table.drop(columns="patient_id"), infer_schema(plain, "label"), table.patient_id)
    assert (given.parts.holdout == source.parts.holdout).all()
    with pytest.raises(InputError, match="one key for each of the 900 rows"):
        Source.prepare(plain, given.schema, [1, 2])


@pytest.mark.parametrize("days", [1, 3, 500])
def test_the_latest_rows_are_held_out_however_coarse_the_time(simulate, days):
    table = simulate(1000, 0).assign(day=pd.to_datetime(np.arange(1000) * days // 1000, unit="D"))
    parts = Source.prepare(table, infer_schema(table, "label", TableSettings(time="day"))).parts
    assert parts.holdout.sum() == 150
    assert table.day[parts.holdout].min() >= table.day[parts.learnt].max()


def test_what_a_target_knows_survives_storage(simulate, tmp_path):
    table = simulate(600, 0)
    site = pd.concat([table[:50], simulate(200, 1).replace({"ill": "well", "well": "ill"})])
    target = Target.prepare((source := prepare(table)).encoding, site).beside(source)
    target.save(tmp_path)
    stored = Target.load(tmp_path).beside(source)
    assert (stored.shared.tolist(), stored.suspicions) == (list(range(50)), target.suspicions)
    assert "flipped" in stored.suspicions[0]


def test_a_text_keeps_no_word_that_few_people_have():
    rng = np.random.default_rng(0)
    words = rng.choice(["pain", "fever", "cough", "mild", "acute", "since", "monday", "left", "arm"], (2000, 8))
    table = pd.DataFrame({"patient_id": np.arange(2000) // 10, "note": [" ".join(row) for row in words]})
    table.loc[table.patient_id < 4, "note"] += " lovelace"
    vocabulary = prepare(table.assign(label=rng.integers(2, size=2000))).encoding.texts["note"].ngrams.vocabulary
    assert "fever" in vocabulary
    assert not any("lovelace" in ngram for ngram in vocabulary)


@pytest.mark.parametrize("share", [None, 0.2])
def test_the_imputers_folds_keep_people_together(simulate, share):
    for folds in imputer_folds(simulate(600, 0), share, 0, np.arange(600) // 3):
        assert len(set(folds)) > 1
        assert (folds.reshape(200, 3).std(axis=1) == 0).all()
