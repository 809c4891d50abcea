import numpy as np
import pandas as pd
import pytest
from sklearn.impute import KNNImputer

from benchmarks.imputation import coverage
from benchmarks.imputation.cases import Case
from benchmarks.imputation.peers import neighbours
from benchmarks.report import imputation
from benchmarks.report.view import View
from benchmarks.suites import plan
from dagan_core import Imputer

CASE = Case.named("load_wine-mcar-30", 0)


def test_the_truth_has_no_error_and_the_mean_about_one():
    assert set(CASE.errors(CASE.truth)["numbers"].values()) == {0}
    by_the_mean = CASE.errors(CASE.with_gaps().fillna(CASE.truth.mean()))["numbers"]
    assert np.mean(list(by_the_mean.values())) == pytest.approx(1, abs=0.05)


def test_the_neighbours_are_those_of_knn_imputer():
    table = CASE.with_gaps()
    table = (table - table.mean()) / table.std()
    expected = pd.DataFrame(KNNImputer().fit_transform(table), columns=table.columns)
    pd.testing.assert_frame_equal(neighbours(table, 0), expected, atol=1e-5)


def test_times_are_set_beside_the_peers():
    values = {key: {"seconds": 2 if key.method == "dagan" else 5, "gigabytes": 1} for key in plan(["imputation_timed"])}
    written = imputation.timed(View(values))
    assert "| **their geometric mean** | 2.0 | 5.0 | 2.5 |" in written
    assert "take 2 s and 1.0 GB" in written


def test_a_number_that_is_left_missing_counts_as_the_mean():
    masked = CASE.with_gaps()
    assert CASE.errors(masked) == CASE.errors(masked.fillna(masked.mean()))


@pytest.mark.slow
def test_twenty_draws_of_an_outcome_cover_its_mean_and_a_coefficient():
    imputer = Imputer(models=["mixture"], effort="fast")
    trials = pd.DataFrame([coverage.trial("outcome missing", seed, imputer) for seed in range(40)])
    assert trials[["mean", "slope"]].mean().min() >= 0.9
