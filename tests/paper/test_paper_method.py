from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from dagan_core import paper
from dagan_core.data.datasets import Source, Target
from dagan_core.neural.runtime import run_torch
from dagan_core.paper import search
from dagan_core.paper.classifier import simple_imputation
from dagan_core.scoring.network import softmax
from dagan_core.settings import MethodSettings
from dagan_core.stages import augment, load_generators, train_generators
from dagan_core.tables.inference import infer_schema

FAST = MethodSettings(method="paper", effort="fast")


def table(rows, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 80, rows)
    columns = {"age": age, "ward": rng.choice(["a", "b", "c"], rows), "dose": age + rng.normal(0, 5, rows)}
    return pd.DataFrame({**columns, "ill": age + rng.normal(0, 5, rows) > 50})


def fit_classifier(*arguments):
    return run_torch([lambda: paper.fit_classifier(*arguments)])[0]


def prepared(source, target):
    source = Source.prepare(source, infer_schema(source, "ill"))
    return source, Target.prepare(source.encoding, target)


@pytest.fixture(scope="module")
def tables():
    source, target = table(600, 0), table(600, 1)
    source["ward"] = source["ward"].mask(source.index % 2 == 0)
    target["dose"] = target["dose"].mask(target["age"] < 50)
    return prepared(source, target)


@pytest.fixture(scope="module")
def trained(tables):
    return train_generators(*tables, FAST)


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setitem(search.BUDGETS, "fast", replace(search.BUDGETS["fast"], designs=3, steps=4))


def test_the_source_takes_on_the_gaps_of_the_target(tables, trained):
    source, _ = tables
    rows = augment(trained, *tables, FAST).frame(source)
    assert rows["ward"].isna().mean() < 0.1
    assert rows["dose"][source.rows["age"] < 45].isna().mean() > 0.7
    assert rows["dose"][source.rows["age"] > 55].isna().mean() < 0.3


def test_observed_values_are_kept_or_hidden_but_never_changed(tables, trained):
    values, original = augment(trained, *tables, FAST).values[0], tables[0].values
    both = ~np.isnan(values) & ~np.isnan(original)
    assert both.any()
    assert (values[both] == original[both]).all()


def test_stored_generators_augment_alike(tables, trained, tmp_path):
    trained.save(tmp_path)
    loaded = load_generators(tmp_path)
    np.testing.assert_array_equal(augment(loaded, *tables, FAST).values, augment(trained, *tables, FAST).values)
    assert (loaded.curves, loaded.kept_step, loaded.trials) == (trained.curves, trained.kept_step, trained.trials)


def test_generators_depend_on_the_seed_and_on_neither_labels_nor_global_state(tables, brief):
    source, target = tables

    def weights(source, seed):
        generators = train_generators(source, target, FAST.model_copy(update={"seed": seed}))
        return torch.nn.utils.parameters_to_vector(generators.translator.parameters()).tolist()

    state = torch.get_rng_state()
    assert weights(source, 1) == weights(replace(source, labels=1 - source.labels), 1) != weights(source, 2)
    assert torch.equal(state, torch.get_rng_state())


def test_the_search_keeps_the_most_realistic_snapshot(tables, brief):
    shares = []
    generators = train_generators(*tables, FAST, shares.append)
    scores = [auc for _, auc in generators.trials]
    assert len(scores) == 3
    assert dict(generators.curves["two_sample_auc"])[generators.kept_step] == min(scores)
    assert shares[-1] == 1


def test_the_search_of_effort_best_ends_at_its_time_limit(tables):
    generators = train_generators(*tables, MethodSettings(method="paper", effort="best", time_limit=1e-3))
    assert (len(generators.trials), generators.kept_step) == (1, 1)


def test_a_complete_source_and_a_target_of_one_row_train(brief):
    tables = prepared(table(30, 0), table(1, 1).assign(dose=np.nan))
    assert augment(train_generators(*tables, FAST), *tables, FAST).invented_share == 0


def test_a_gap_is_imputed_by_the_mean_or_a_category_of_its_own():
    values = np.array([[1, 0], [1, 1], [7, 1], [7, 0], [4, 0], [np.nan, np.nan]])
    inputs = simple_imputation(values, codes=np.array([0, 2]))(values)
    assert inputs[5, 0] == pytest.approx(inputs[4, 0], abs=1e-6)
    assert inputs[5, 1:].tolist() == [0, 0, 1]


def test_the_exported_classifier_has_100_and_50_units_and_predicts(tables):
    source, _ = tables
    training, validation = (
        [(source.values[rows], source.labels[rows])] for rows in (source.parts.training, source.parts.validation)
    )
    network = fit_classifier(source, training, validation, FAST)
    assert [len(bias) for bias in network.biases] == [100, 50, 2]
    assert (
        network.logits(source.values[source.parts.holdout]).argmax(1) == source.labels[source.parts.holdout]
    ).mean() > 0.85


def test_gdro_gives_a_small_contrary_group_the_say_that_erm_denies_it(tables):
    source, _ = tables
    values, labels = source.values, source.labels
    groups = [(np.tile(values[:60], (9, 1)), np.tile(labels[:60], 9)), (values[:60], 1 - labels[:60])]

    def loss_of_the_small_group(objective):
        network = fit_classifier(source, groups, groups, FAST.model_copy(update={"objective": objective}))
        return -np.log(softmax(network.logits(values[:60]))[np.arange(60), 1 - labels[:60]]).mean()

    assert loss_of_the_small_group("gdro") < 0.8
    assert loss_of_the_small_group("erm") > 1.5
