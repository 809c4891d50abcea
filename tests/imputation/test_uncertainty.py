import copy

import numpy as np
import pandas as pd
import pytest

from dagan_core import Imputer, InputError
from dagan_core.imputation import ImputationWarning
from dagan_core.imputation.calibration import precision_threshold


def test_probabilities_are_calibrated_on_unseen_rows(colorist, products):
    rows = products(2000, seed=1)
    top = colorist.predict_top_k(rows, k=2)
    right, sure = top["candidate_1"] == rows["color"], top["probability_1"] > 0.85
    for part in (sure, ~sure):
        assert right[part].mean() == pytest.approx(top["probability_1"][part].mean(), abs=0.1)
    assert (top["probability_1"] >= top["probability_2"]).all()
    np.testing.assert_allclose(colorist.predict_proba(rows[:9]).sum(axis=1), 1)


def test_min_precision_holds_on_unseen_rows_and_leaves_the_rest_missing(colorist, products):
    rows = products(2000, seed=1)
    filled = copy.copy(colorist).set_params(min_precision=0.95).transform(rows.assign(color=None))["color"]
    assert 0.65 < filled.notna().mean() < 0.85
    assert (filled == rows["color"])[filled.notna()].mean() >= 0.95
    assert set(filled.dropna()) == {"red", "green", "blue"}


def test_the_threshold_keeps_its_promise_nine_times_in_ten():
    random, kept = np.random.default_rng(0), []
    for _ in range(300):
        confidence = random.uniform(0.5, 1, 400)
        threshold = precision_threshold(confidence, random.random(400) < confidence, np.ones(400), 0.85)
        kept.append((1 + threshold) / 2 >= 0.85)
    assert np.mean(kept) > 0.85


def test_a_precision_that_no_cell_can_meet_says_so(products):
    rows = products(80, telling=0)
    imputer = Imputer(["color"], min_precision=0.99, models=["linear"]).fit(rows)
    with pytest.warns(ImputationWarning, match="no cell can be filled with a precision of 0.99"):
        assert imputer.transform(rows.assign(color=None))["color"].isna().all()


def test_an_input_that_goes_missing_with_the_column_is_not_leaned_on(products):
    rows = products(600).assign(code=lambda rows: rows["color"].str.upper().str[0])
    masked = rows.copy()
    masked.loc[400:, ["color", "code"]] = None
    filled = Imputer(["color"], min_precision=0.95, models=["linear"]).fit(masked).fill(masked).table["color"][400:]
    assert (filled == rows["color"][400:])[filled.notna()].mean() > 0.93


def test_rows_that_lack_a_usual_input_void_the_promise(colorist, products):
    notes = copy.copy(colorist).set_params(min_precision=0.9).fill(products(30).assign(color=None, title=None)).notes
    assert 'these rows lack "title"' in notes[0]
    assert "no cell meets the precision" in notes[1]


def test_intervals_hold_what_they_say(people):
    imputer, rows = Imputer(["pay", "born"], models=["mixture"]).fit(people(500)), people(2000, seed=1)
    for name in ("pay", "born"):
        found = imputer.predict_interval(rows, name, coverage=0.8)
        assert rows[name].between(found["low"], found["high"]).mean() == pytest.approx(0.8, abs=0.06)
    with pytest.raises(InputError, match="too few to show a coverage"):
        imputer.predict_interval(rows, "pay", coverage=0.9999)
    with pytest.raises(InputError, match="Use predict_interval"):
        imputer.predict_proba(rows, "pay")
    with pytest.raises(InputError, match="say which one"):
        imputer.predict_interval(rows)


def test_label_shift_is_detected_measured_and_corrected(colorist, products):
    rows = products(1500, seed=2, shares=(0.1, 0.1, 0.8))
    shift = colorist.check_label_shift(rows)
    assert shift.detected
    assert shift.classes.loc["green", "estimated_share"] == pytest.approx(0.8, abs=0.08)
    assert not colorist.check_label_shift(products(1500, seed=2)).detected
    plain, corrected = (
        copy.copy(colorist).set_params(correct_label_shift=correct).fill(rows.assign(color=None))
        for correct in (False, True)
    )
    assert plain.columns.loc["color", "label_shift"]
    assert (corrected.table["color"] == rows["color"]).mean() > (plain.table["color"] == rows["color"]).mean() + 0.1


def test_class_weights_move_the_doubtful_cells_and_not_the_probabilities(colorist, products):
    rows = products(200, seed=3, telling=0).assign(color=None)
    weighted = copy.copy(colorist).set_params(class_weight={"color": {"green": 20}})
    assert (colorist.transform(rows)["color"] == "green").mean() < 0.3
    assert (weighted.transform(rows)["color"] == "green").mean() > 0.8
    pd.testing.assert_frame_equal(weighted.predict_proba(rows), colorist.predict_proba(rows))


@pytest.mark.parametrize("model", ["mixture", "trees", "network"])
def test_row_weights_decide_between_two_stories(model):
    x, trusted = np.random.default_rng(0).normal(size=120), np.arange(120) % 2 == 0
    table = pd.DataFrame({"x": x, "y": np.where(trusted, x, -x)})
    imputer = Imputer(["y"], models=[model]).fit(table, sample_weight=np.where(trusted, 100, 1))
    assert imputer.transform(pd.DataFrame({"x": [1.0], "y": np.nan}))["y"][0] == pytest.approx(1, abs=0.25)


def test_explanations_name_the_telling_words_and_columns(colorist, products):
    found = colorist.explain(products(200, seed=4), value="blue", top=3)
    assert set(found.words["word"]) == {"blue", "navy", "azure"}
    assert found.columns.index[0] == "title"
    row = pd.DataFrame({"title": ["balan Olive koret midox"], "weight": 5.0, "color": None}, ["sku-1"])
    assert colorist.explain_cell(row, "sku-1").words["word"][0] == "olive"
    with pytest.raises(InputError, match="has it 0 times"):
        colorist.explain_cell(row, "sku-2")


def test_a_number_is_explained_in_its_own_unit():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["cause", "noise"])
    imputer = Imputer(["y"], models=["mixture"]).fit(table.assign(y=50 * table["cause"]))
    effects = imputer.explain_cell(pd.DataFrame({"cause": [2.0], "noise": 1.0, "y": np.nan}), 0).columns
    assert effects["cause"] == pytest.approx(100, abs=12)
    assert abs(effects["noise"]) < 3
