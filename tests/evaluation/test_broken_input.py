"""Input that looks broken is held for a person, with a reason that says what looked wrong. Sound input is not."""

import numpy as np
import pandas as pd
import pytest

from dagan_core.data.datasets import Target

OTHER = {"ill": "well", "well": "ill"}
BROKEN = {
    "flipped": lambda labels: labels.map(OTHER),
    "shuffled": lambda labels: np.random.default_rng(0).permutation(labels),
    "one class": lambda labels: np.where(np.arange(len(labels)) % 100, "ill", "well"),
}


def held(version):
    assert (version.decision.outcome, version.decision.promoted) == ("held", False)
    return version.decision.reason


@pytest.mark.parametrize("fault", BROKEN)
def test_broken_labels_are_set_aside_and_held(run, table, clinic, champion, fault):
    version = run(table, {"clinic": clinic.assign(y=BROKEN[fault](clinic.y))}, champion)
    assert fault in held(version)
    assert not version.targets["clinic"].labelled.any()


@pytest.mark.parametrize("fault", BROKEN)
def test_one_broken_batch_among_sound_ones_goes_alone(patients, champion, fault):
    rows, batches = patients(600, 4, lacking="c"), np.arange(600) // 100
    rows.loc[batches == 2, "y"] = BROKEN[fault](rows.y[batches == 2])
    target = Target.prepare(champion.source.encoding, rows, batches).beside(champion.source)
    assert (target.labelled == (batches != 2)).all()
    assert "batch number 3" in target.suspicions[0]


def test_a_flipped_stretch_is_found_where_batches_are_not_known(patients, champion):
    rows = patients(1200, 4)
    rows.loc[430:530, "y"] = rows.y.map(OTHER)
    assert "stretch" in Target.prepare(champion.source.encoding, rows).beside(champion.source).suspicions[0]


@pytest.mark.parametrize("order", [None, "y", "a"])
@pytest.mark.parametrize(("rows", "shift"), [(25, 0), (100, 6), (2000, 6), (2000, -3)])
def test_a_site_with_another_base_rate_is_sound_however_its_rows_are_sorted(patients, champion, rows, shift, order):
    site = patients(rows, rows, lacking="b", shift=shift)
    target = Target.prepare(champion.source.encoding, site.sort_values(order) if order else site)
    assert target.beside(champion.source).suspicions == []


def test_a_first_version_does_without_suspect_labels_and_they_hold_no_later_one(run, table, clinic, patients):
    flipped = {"clinic": clinic.assign(y=clinic.y.map(OTHER))}
    first, plain = run(table, flipped), run(table, {"clinic": clinic.drop(columns="y")})
    assert (first.decision.outcome, "set aside" in first.decision.reason) == ("first", True)
    assert (first.model.predict_proba(clinic, "clinic") == plain.model.predict_proba(clinic, "clinic")).all()
    assert run(table, flipped, first).decision.outcome == "inconclusive"


@pytest.mark.parametrize("labels", [40, 300])
def test_labels_for_confirmed_cases_alone_are_held(run, table, clinic, champion, labels):
    confirmed = clinic.y.where((clinic.y == "ill") & ((clinic.y == "ill").cumsum() <= labels))
    assert "class" in held(run(table, {"clinic": clinic.assign(y=confirmed)}, champion))


@pytest.mark.parametrize("knows_counts", [True, False])
def test_a_source_sorted_by_label_and_cut_short_is_held(run, table, clinic, champion, knows_counts, monkeypatch):
    if not knows_counts:
        monkeypatch.setattr(champion.provenance, "class_counts", None)
    cut = table.sort_values("y")[:850]
    assert "cut short" in held(run(cut, {"clinic": clinic.drop(columns="y")}, champion))


def test_a_source_that_lost_most_rows_or_whose_labels_flipped_is_held(run, table, clinic, champion):
    site = {"clinic": clinic.drop(columns="y")}
    assert "500 labelled rows" in held(run(table[:500], site, champion))
    assert "flipped" in held(run(table.assign(y=table.y.map(OTHER)), site, champion))


@pytest.mark.parametrize("leak", ["copy", "gaps", "noisy"])
def test_a_new_column_that_gives_the_label_away_is_held(run, table, clinic, champion, leak):
    def leaky(rows):
        ill, rng = rows.y == "ill", np.random.default_rng(0)
        noise = rng.normal(size=len(rows))
        return rows.assign(code={"copy": rows.y, "gaps": np.where(ill, noise, np.nan), "noisy": ill + noise / 4}[leak])

    reason = held(run(leaky(table), {"clinic": leaky(clinic).drop(columns="y")}, champion))
    assert 'new column "code"' in reason
    assert "ill" not in reason.split()


def test_a_gain_on_an_estimate_that_is_no_longer_trusted_is_held(run, table, clinic, champion):
    assert "no longer" in held(run(table, {"town": clinic.drop(columns="y")}, champion, two_sample_auc=0.99))


def test_a_run_that_differs_only_in_its_seed_is_known_as_one(run, table, patients, champion):
    sites = {"town": patients(300, 2).drop(columns="y")}
    assert run(table[::-1], sites, champion, seed=1).evaluation.reseeded
    assert not run(table[1:], sites, champion, seed=1).evaluation.reseeded


def test_a_grown_source_and_a_new_site_are_promoted(run, table, clinic, champion, patients):
    grown = pd.concat([table, patients(500, 5)])
    assert run(grown, {"clinic": clinic[:150]}, champion).decision.outcome == "better"
