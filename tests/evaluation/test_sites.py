"""What a site can tell: its own rows, its base rate and its labels."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from dagan_core.evaluation.site_auc import implied_auc


@pytest.fixture(scope="module")
def mild(patients):
    """A site where the label is far rarer, for no reason that the columns show."""
    return patients(1000, 6, shift=-2.5)


def with_labels(rows, count):
    return rows.assign(y=rows.y[:count])


def test_the_implied_auc_is_the_true_one_for_calibrated_probabilities():
    rng = np.random.default_rng(0)
    yes = rng.beta(1, 3, 20_000).round(1)
    assert implied_auc(np.c_[1 - yes, yes]) == pytest.approx(roc_auc_score(rng.random(20_000) < yes, yes), abs=0.01)


def test_all_of_a_few_labels_judge_and_the_interval_narrows(run, table, mild):
    found = [run(table, {"site": with_labels(mild, n)}, two_sample_auc=0.9).evaluation for n in (0, 100, 390)]
    assert [each.targets["site"].measured.rows for each in found[1:]] == [100, 390]
    widths = [np.ptp(each.targets["site"].estimated_auc_interval) for each in found]
    assert all(wider > narrower for wider, narrower in pairwise(widths))


@pytest.mark.parametrize("told", ["labels", "base rate"])
def test_a_correction_wins_at_its_site_though_it_would_lose_on_source_rows(run, table, mild, told):
    first = run(table, {"site": mild.drop(columns="y")})
    rates = {"site": {"ill": (mild.y == "ill").mean()}} if told == "base rate" else None
    sites = {"site": with_labels(mild, 0 if rates else 80)}
    second = run(table, sites, first, base_rates=rates)
    assert second.decision.outcome == "better"
    # The champion's correction has seen these labels, and that must not count in its favour.
    assert run(table, sites, second, base_rates=rates).evaluation.over_champion.value == pytest.approx(0, abs=1e-6)


def test_a_candidate_does_not_win_by_forgetting_what_the_champion_was_told(run, table, mild, patients):
    told = run(table, {"site": mild.drop(columns="y")}, base_rates={"site": {"ill": (mild.y == "ill").mean()}})
    assert run(table, {"site": mild.drop(columns="y")}, told).decision.outcome == "worse"
    corrected = run(table[:300], {"site": with_labels(mild, 200)})
    assert "0 are left" in run(patients(6000, 8), {"site": mild.drop(columns="y")}, corrected).decision.reason
