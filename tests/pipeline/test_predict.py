import pandas as pd
import pytest

from dagan.flows.champion import score_batch
from dagan.tasks.predict import _EvenSample
from dagan_core import InputError


@pytest.fixture
def predict(command, first_run, tmp_path):
    def run(rows):
        rows.to_csv(tmp_path / "rows.csv", index=False)
        return command("predict", tmp_path / "rows.csv", "--out", tmp_path / "out.csv", "--name", "first")

    return run


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (
            lambda rows: rows.rename(columns={"systolic_bp": "systolic_bp_mmhg"}),
            ['"systolic_bp"', '"systolic_bp_mmhg"'],
        ),
        (lambda rows: rows.assign(glucose=rows["glucose"] / 18), ['"glucose"', "unit"]),
    ],
)
def test_a_table_that_validation_would_reject_is_refused(predict, hospitals, tmp_path, damage, named):
    done = predict(damage(hospitals.source))
    assert (done.returncode, [name in done.stderr for name in named]) == (2, [True, True])
    assert not (tmp_path / "out.csv").exists()


def test_absent_columns_are_named(predict, hospitals):
    done = predict(hospitals.source.drop(columns=["bmi", "ecg"]))
    assert (done.returncode, 'lacks "bmi", "ecg"' in done.stderr) == (0, True)


def test_a_users_own_prediction_is_kept_and_an_earlier_one_is_replaced(predict, hospitals, tmp_path):
    assert "prediction_original" in predict(hospitals.source.assign(prediction="theirs")).stderr
    once = pd.read_csv(tmp_path / "out.csv")
    assert (set(once["prediction_original"]), set(once["prediction"])) == ({"theirs"}, {"yes", "no"})
    assert predict(once).stderr == ""
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), once)


def test_the_flow_replaces_only_earlier_predictions_unless_told_to(first_run, files, tmp_path):
    out = tmp_path / "budget.csv"
    out.write_text("item,cost\nrent,900\n")
    with pytest.raises(InputError, match="holds no earlier predictions"):
        score_batch(files["test"], str(out), "first")
    assert "rent" in out.read_text()
    score_batch(files["test"], str(out), "first", replace=True)
    assert score_batch(files["test"], f"{out}\n", "first").out == str(out)


def test_the_checked_rows_are_spread_over_the_whole_table():
    sample = _EvenSample(100)
    for start in range(0, 10_000, 1000):
        sample.add(pd.DataFrame({"n": range(start, start + 1000)}))
    assert 50 <= len(sample.rows) <= 100
    assert sample.rows["n"].mean() == pytest.approx(5000, rel=0.1)
