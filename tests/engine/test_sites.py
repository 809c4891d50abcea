"""A model that knows its sites: naming them, their base rates and their labels."""

import numpy as np
import pandas as pd
import pytest

from dagan_core import AdaptiveClassifier, InputError
from dagan_core.evaluation.metrics import log_loss
from dagan_core.learners.base_rates import complete_shares, read_base_rates
from dagan_core.learners.inputs import fit_inputs
from dagan_core.learners.sites.correction import SiteEvidence, fit_correction
from dagan_core.learners.sites.selective_labels import chosen_by_class
from dagan_core.scoring.model import Model
from dagan_core.scoring.network import softmax
from dagan_core.scoring.pyfunc import _load_pyfunc
from dagan_core.scoring.schema import Label
from dagan_core.scoring.sites import UnknownSiteWarning

GRADE, NUMBERS = Label("grade", (1, 2, 3)), np.zeros(4, int)


@pytest.fixture(scope="module")
def tables(simulate):
    north, south = simulate(200, 1).assign(a=np.nan), simulate(200, 2).assign(c=np.nan)
    return simulate(300, 0), north.drop(columns="label"), south.assign(label=south["label"].where(south.index < 40))


def fit(source, base_rates=None, **targets):
    model = AdaptiveClassifier(effort="fast")
    return model.fit(source.drop(columns="label"), source["label"], targets, base_rates=base_rates)


@pytest.fixture(scope="module")
def model(tables):
    return fit(tables[0], {"north": {"ill": 0.08}}, north=tables[1], south=tables[2])


def test_a_site_gets_its_base_rate_and_a_threshold_for_it(model, tables):
    assert model.predict_proba(tables[1], target="north")[:, 0].mean() == pytest.approx(0.08, abs=1e-4)
    assert model.predict_proba(tables[1])[:, 0].mean() > 0.4
    assert model.model_.sites["north"].threshold < 0.5


def test_another_site_changes_nothing(model, tables):
    alone = fit(tables[0], south=tables[2])
    np.testing.assert_array_equal(*(each.predict_proba(tables[2], target="south") for each in (model, alone)))


def test_each_row_names_its_own_site_also_in_a_stored_model(model, tables, tmp_path):
    model.model_.save(tmp_path)
    rows = tables[1].head(4)
    named = rows.assign(dagan_target=["north", " South", None, ""])
    for target, sites in (None, ["north", "south", None, None]), ("south", ["north", "south", "south", "south"]):
        expected = pd.concat(model.model_.predict_frame(rows[at : at + 1], site) for at, site in enumerate(sites))
        pd.testing.assert_frame_equal(Model.load(tmp_path).predict_frame(named, target), expected)
    assert _load_pyfunc(tmp_path).predict(named)["prediction"].tolist() == model.predict(named).tolist()


def test_an_unknown_site_is_never_passed_over_in_silence(model, tables):
    rows = tables[1].head(3)
    with pytest.raises(InputError, match='Did you mean "north"'):
        model.predict(rows, target="nroth")
    with pytest.warns(UnknownSiteWarning, match='3 rows name .*"harbour"'):
        np.testing.assert_array_equal(model.predict_proba(rows, target="harbour"), model.predict_proba(rows))
    named = rows.assign(dagan_target=["nroth", "north", "nroth"])
    with pytest.warns(UnknownSiteWarning, match='did you mean "north"'):
        model.predict(named)
    assert model.model_.unknown_sites(named, "harbour") == {"nroth": 2}


def test_a_bad_cell_is_a_bad_request_that_names_its_place(model, tables, tmp_path):
    model.model_.save(tmp_path)
    with pytest.raises(InputError, match=r'column "b".*row \d+: "forty"') as refusal:
        _load_pyfunc(tmp_path).predict(tables[1].head(2).assign(b=[1, "forty"]))
    assert refusal.value.get_http_status_code() == 400


def test_classes_left_open_divide_the_rest_as_the_model_expects():
    shares = read_base_rates({"north": {"2.0": 0.4}}, GRADE, ["north"])["north"]
    assert complete_shares(shares, np.array([0.1, 0.7, 0.2])) == pytest.approx([0.2, 0.4, 0.4])


@pytest.mark.parametrize(
    ("base_rates", "cause"),
    [
        ({"nroth": {1: 0.1}}, "no such target"),
        ({"north": 0.1}, "at least one class"),
        ({"north": {4: 0.1}}, "no class"),
        ({"north": {1: 8}}, "from 0 to 1"),
        ({"north": {1: np.nan}}, "from 0 to 1"),
        ({"north": {1: 0.1, "1": 0.2}}, "twice"),
        ({"north": {1: 0.7, 2: 0.6}}, "add up to 1.3"),
        ({"north": {1: 0.1, 2: 0.1, 3: 0.1}}, "add up to 0.3"),
    ],
)
def test_a_bad_base_rate_is_refused(base_rates, cause):
    with pytest.raises(InputError, match=cause):
        read_base_rates(base_rates, GRADE, ["north"])


def simulate_site(seed, bias=0.0, slope=0.0, rows=2000):
    """Values, a model's probabilities, and labels whose logits differ from the model's by `bias` and `slope`."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 4))
    logits = 2 * values[:, 0] - 0.7
    labels = (logits + bias + slope * values[:, 1] + random.logistic(size=rows) > 0).astype(int)
    return values, softmax(np.c_[np.zeros(rows), logits]), labels


def corrected(values, proba, labels, known, people=None, distance=0.8):
    told = np.where(known, labels, -1)
    people = np.arange(len(labels)) if people is None else people
    site = SiteEvidence(values, proba, told, people, distance)
    correction, cross_fitted = fit_correction(site, fit_inputs(values, NUMBERS), NUMBERS, 0)
    return log_loss(labels, correction(values, proba)) / log_loss(labels, proba), correction, cross_fitted


def test_labels_help_from_the_first_25_and_cost_little_where_there_is_nothing_to_learn():
    def mean_ratio(count, distance, **shift):
        sites = (simulate_site(seed, **shift) for seed in range(4))
        return np.mean([corrected(*site, np.arange(2000) < count, distance=distance)[0] for site in sites])

    few, more = (mean_ratio(count, 0.8, bias=-2, slope=0.7) for count in (25, 250))
    assert more < few < 0.8
    assert mean_ratio(25, 0.0) < 1.01


@pytest.mark.parametrize("classes", [2, 3])
def test_many_labels_teach_a_rule_of_the_sites_own_and_are_judged_honestly(classes):
    values = np.random.default_rng(0).normal(size=(1500, 4))
    labels = np.where(values[:, 0] * values[:, 1] > 0, 0, 1 + (values[:, 2] > 0) * (classes - 2))
    proba = np.full((1500, classes), 1 / classes)
    ratio, correction, cross_fitted = corrected(values, proba, labels, np.arange(1500) < 700)
    on_new_rows = log_loss(labels[700:], correction(values[700:], proba[700:]))
    assert ratio < 0.7
    assert log_loss(labels[:700], cross_fitted[:700]) == pytest.approx(on_new_rows, abs=0.1)


def test_many_labels_on_constant_columns_teach_the_base_rate():
    values, labels = np.ones((400, 4)), (np.arange(400) % 4 == 0).astype(int)
    correction = corrected(values, np.full((400, 2), 0.5), labels, np.ones(400, bool))[1]
    assert correction(values[:1], np.full((1, 2), 0.5))[0, 1] == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize(("positives", "negatives"), [(1, 0), (0.03, 0), (1, 0.03), (0.5, 0.1), (0, 1)])
def test_labels_that_were_chosen_by_their_class_do_no_harm(positives, negatives):
    values, proba, labels = simulate_site(0)
    known = np.random.default_rng(1).random(len(labels)) < np.where(labels, positives, negatives)
    ratio, correction, _ = corrected(values, proba, labels, known)
    assert correction.selective
    assert ratio < 1.01


def test_a_site_that_sends_only_its_confirmed_cases_is_not_believed():
    _, proba, labels = simulate_site(0)
    assert chosen_by_class(labels[labels == 1], proba[labels == 1])
    assert not chosen_by_class(labels, proba)


def test_a_cross_fitted_probability_never_saw_its_own_person():
    values, proba, labels = simulate_site(0, bias=1, rows=80)
    known, people = np.arange(80) < 60, np.arange(80) // 4
    _, correction, cross_fitted = corrected(values, proba, labels, known, people)
    flipped = corrected(values, proba, np.where(people == 0, 1 - labels, labels), known, people)[2]
    assert np.isnan(cross_fitted[:, 0]).tolist() == (~known).tolist()
    assert (flipped[:60] == cross_fitted[:60]).all(1)[:4].all()
    assert not np.allclose(flipped[:60], cross_fitted[:60])
    own, held_out = (60 * log_loss(labels[:60], p[:60]) for p in (correction(values, proba), cross_fitted))
    assert (correction.labels, correction.optimism) == (60, pytest.approx(held_out - own))
