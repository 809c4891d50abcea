"""Each test injects a known mechanism, and checks that the generators recover it."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from dagan_core import stages
from dagan_core.data.datasets import Target
from dagan_core.generators.adversarial.refine import refine
from dagan_core.generators.label_leak import Evidence, weigh
from dagan_core.generators.mask_generator import MaskGenerator
from dagan_core.generators.plan import NoGenerators, Plan
from dagan_core.generators.training_table import TrainingTable
from dagan_core.neural.runtime import run_torch
from dagan_core.profile.shift import profile_shift
from dagan_core.settings import BUDGETS, MethodSettings

FAST = MethodSettings(effort="fast")
A, B, C, D, WARD = range(5)


@pytest.fixture(scope="module")
def shifted(simulate, adapt):
    """The source loses high values of a. The target loses b and c together, and d where a is low."""
    whole, target = simulate(1500, 0), simulate(1500, 1)
    target.loc[np.random.default_rng(0).random(1500) < 0.4, ["b", "c"]] = np.nan
    target.loc[target["a"] < -0.5, "d"] = np.nan
    return whole, *adapt(whole.assign(a=whole["a"].where(whole["a"] < 0.3)), target)


@pytest.fixture(scope="module")
def training_table(shifted):
    return TrainingTable(*shifted[1:3], Plan.of(*shifted[1:3]), FAST)


@pytest.fixture(scope="module", params=["network", "mixture"])
def start(training_table, request):
    job = training_table.start_network if request.param == "network" else partial(training_table.start_mixture, 0)
    return run_torch([lambda: job(lambda: None)])[0]


def test_observed_values_survive_completion(shifted):
    _, source, _, _, augmented = shifted
    both = ~np.isnan(augmented.values) & ~np.isnan(source.values)
    assert both.sum() > 10_000
    assert (augmented.values == source.values)[both].all()


def test_missing_rates_match_the_target(shifted):
    _, _, target, _, augmented = shifted
    assert np.isnan(augmented.values).mean((0, 1)) == pytest.approx(np.isnan(target.values).mean(0), abs=0.04)
    assert augmented.two_sample_auc < 0.62


def test_columns_that_go_missing_together_still_do(shifted):
    missing = np.isnan(shifted[4].values)
    assert (missing[..., B] == missing[..., C]).mean() > 0.96


def test_gaps_follow_the_column_they_depend_on(shifted):
    values = shifted[4].values
    assert (np.isnan(values[..., D]) == (values[..., A] < -0.5)).mean() > 0.94


def test_both_data_generators_fill_gaps_beyond_the_detection_limit(shifted, training_table, start):
    whole, source = shifted[:2]
    completed = start.completed[0, : len(whole)]
    lost = np.isnan(source.values[:, A])
    filled = training_table.codec.decode(completed.numpy())[lost, A]
    assert (filled > 0.25).mean() > 0.95
    assert np.corrcoef(filled, whole["a"][lost])[0, 1] > 0.25


def test_without_the_selection_model_the_limit_is_missed(shifted):
    _, source, target, _, _ = shifted
    settings = FAST.model_copy(update={"selection": False})
    augmented = stages.augment(stages.train_generators(source, target, settings), source, target, settings)
    assert (augmented.values[:, np.isnan(source.values[:, A]), A] > 0.25).mean() < 0.85


def test_gaps_completely_at_random_show_no_selection(simulate, adapt):
    source, target = simulate(1500, 2), simulate(1500, 3)
    source.loc[::2, "a"] = target.loc[::3, "b"] = np.nan
    assert not adapt(source, target)[2].selection.segments.any()


def test_with_no_shift_the_augmented_source_is_the_source(simulate, adapt, tmp_path):
    table = simulate(1000, 4)
    table.loc[table["a"] > 0.5, "b"] = table.loc[::4, "c"] = np.nan
    source, _, generators, augmented = adapt(table, table)
    generators.save(tmp_path)
    assert stages.load_generators(tmp_path) == NoGenerators()
    np.testing.assert_array_equal(augmented.values, source.values[None])


@pytest.mark.usefixtures("brief")
def test_gaps_that_another_mix_of_people_explains_are_left_as_they_are(simulate, adapt):
    """Everywhere b goes untested in the healthy. The target has more of them, and also never measures c."""
    source, target = (
        table.assign(b=table["b"].where(table["a"] > -0.5)) for table in (simulate(900, 0), simulate(2000, 1))
    )
    source, target, _, augmented = adapt(source, target[target["d"] < 0].assign(c=np.nan))
    assert np.isnan(target.values[:, B]).mean() > np.isnan(source.values[:, B]).mean() + 0.15
    assert (np.isnan(augmented.values[..., B]) == np.isnan(source.values[:, B])).all()
    assert np.isnan(augmented.values[..., C]).all()
    profile = profile_shift(source.rows, target.rows, source.schema)
    assert {column.name: column.cause for column in profile.changed} == {"b": "people", "c": "gaps"}
    assert profile.finding.startswith("Another mix of people")


def test_invented_cells_keep_a_sharp_relation_to_the_label(simulate, adapt):
    source, target = simulate(1200, 0), simulate(1200, 1)
    source = source.assign(label=source["d"] > 1, **dict.fromkeys("abc", source["ward"]))
    target = target.assign(**dict.fromkeys("abc", target["ward"].where(target.index % 2 == 0)))
    source, _, _, augmented = adapt(source.assign(d=source["d"].where(source.index % 3 == 0)), target)
    invented = np.isnan(source.values[:, D]) & source.parts.training
    assert ((augmented.values[:, invented, D] > 1) == source.labels[invented]).mean() > 0.86  # by chance, 0.7


def test_the_labels_of_the_target_and_of_held_out_rows_never_reach_the_generators(shifted):
    _, source, target, generators, _ = shifted
    flipped = replace(source, labels=np.where(source.parts.holdout, 1 - source.labels, source.labels))
    labelled = Target(target.encoding, target.rows, np.arange(len(target.rows)) % 2)
    assert (stages.train_generators(flipped, labelled, FAST).completed == generators.completed).all()


def test_stored_generators_augment_as_before(shifted, start, tmp_path):
    _, source, target, generators, _ = shifted
    generators = replace(generators, data=start.data)
    generators.save(tmp_path)
    before, after = (stages.augment(g, source, target, FAST) for g in (generators, stages.load_generators(tmp_path)))
    np.testing.assert_array_equal(before.values, after.values)


def test_rows_beyond_the_generators_sample_are_completed_too(shifted, monkeypatch):
    _, source, target, _, _ = shifted
    monkeypatch.setitem(BUDGETS, "fast", replace(BUDGETS["fast"], generator_rows=800))
    generators = stages.train_generators(source, target, FAST)
    values = stages.augment(generators, source, target, FAST).values[0]
    unseen = np.setdiff1d(np.flatnonzero(np.isnan(source.values[:, A])), generators.sampled)
    assert len(unseen) > 200
    assert (values[unseen, A] > 0.25).mean() > 0.9


def test_the_critics_mend_a_mask_generator_that_starts_wrong(shifted, training_table, start, monkeypatch):
    generators = shifted[3]
    wrong = MaskGenerator(training_table.tokens, generators.target_masks.rates)
    monkeypatch.setattr(training_table, "budget", replace(training_table.budget, adversarial_steps=100))
    warm = replace(generators, data=start.data, target_masks=wrong)
    refined = run_torch([lambda: refine(warm, training_table, start.completed)])[0]
    scores = [score for _, score in refined.curves["two_sample_auc"]]
    assert refined.kept_step > 0
    assert min(scores) < scores[0] - 0.03


@pytest.mark.parametrize(("categories", "kind"), [("", "mixtures"), ("bcd", "network")])
@pytest.mark.usefixtures("brief")
def test_mixtures_win_a_close_call_only_on_measurements(simulate, adapt, monkeypatch, categories, kind):
    skills = {"network": 0.2, "mixtures": 0.19}
    monkeypatch.setattr(TrainingTable, "weigh", lambda _, start: Evidence(skills[start.data.kind], 1.0))
    table = simulate(300, 0)
    table = table.assign(**{name: np.where(table[name] > 0, "high", "low") for name in categories})
    assert adapt(table, table.assign(a=table["a"].where(table["a"] < 1)))[2].data.kind == kind


@pytest.mark.parametrize(("inverse_temperature", "label_share"), [(1, 1.0), (2, 0.5)])
def test_the_label_share_is_the_share_of_confidence_that_labels_bear_out(inverse_temperature, label_share):
    random = np.random.default_rng(0)
    odds = random.normal(size=5000)
    labels = (random.logistic(size=5000) < odds).astype(int)
    chance = 1 / (1 + np.exp(-inverse_temperature * odds))
    proba = np.c_[1 - chance, chance]
    assert weigh(proba, labels, np.array([0.5, 0.5])).label_share == pytest.approx(label_share, abs=0.1)
    assert weigh(proba, random.permutation(labels), np.array([0.5, 0.5])).label_share == 0
