import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score, log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

from dagan_core import AdaptiveClassifier, InputError, inject_shift, simulate_hospitals
from dagan_core.scoring.model import Model
from dagan_core.tables import read_table


def fit(table, targets=None, **parameters):
    model = AdaptiveClassifier(**{"effort": "fast", **parameters})
    return model.fit(table.drop(columns="label"), table["label"], targets=targets)


@pytest.fixture(scope="module")
def shift(simulate):
    return inject_shift(simulate(600, 0), "label", "mnar", 0.5)


@pytest.fixture(scope="module")
def model(shift):
    return fit(shift.source, {"clinic": shift.target})


@parametrize_with_checks([AdaptiveClassifier(effort="fast")])
@pytest.mark.usefixtures("brief")
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_package_and_its_settings_load_no_pandas_and_scoring_loads_no_torch():
    code = (
        "import sys, dagan_core.imputation.settings; assert 'pandas' not in sys.modules; "
        "import dagan_core.scoring.model; assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.slow
def test_the_default_effort_keeps_its_quality_on_the_heart_hospitals(data_folder):
    # The benchmarks record 0.490 ± 0.003 for this method, 0.515 for its best peer and 0.623 without adapting.
    case = data_folder / "shift" / "heart"
    source = read_table(case / "source.csv").rename(columns={"disease": "label"})
    model = fit(source, {path.stem: read_table(path) for path in (case / "targets").iterdir()}, effort="default")
    tests = map(read_table, (case / "test").iterdir())
    losses = [log_loss(test["disease"], model.predict_proba(test), labels=model.classes_) for test in tests]
    assert np.mean(losses) < 0.51


@pytest.mark.slow
def test_adapting_beats_the_unadapted_model_at_every_clinic():
    hospitals = simulate_hospitals(rows=800)
    model = fit(hospitals.source.rename(columns={hospitals.label: "label"}), hospitals.targets, effort="default")
    for test in hospitals.tests.values():
        before, after = (log_loss(test[hospitals.label], m.predict_proba(test)) for m in (model.unadapted_, model))
        assert after < before


@pytest.mark.usefixtures("brief")
def test_the_same_seed_gives_the_same_model_and_leaves_global_state_alone(shift):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    model, again, other = (fit(shift.source, {"clinic": shift.target}, random_state=seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(again.predict_proba(shift.test), model.predict_proba(shift.test))
    assert not np.array_equal(other.predict_proba(shift.test), model.predict_proba(shift.test))
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("seed", range(3))
def test_predictions_depend_on_neither_order_nor_batch_size(shift, model, seed):
    random, whole = np.random.default_rng(seed), model.predict_proba(shift.test)
    rows = random.permutation(len(whole))[: [1, 7, 100][seed]]
    part = model.predict_proba(shift.test.iloc[rows, random.permutation(shift.test.shape[1])])
    np.testing.assert_allclose(part, whole[rows], atol=1e-12)
    np.testing.assert_allclose(part.sum(1), 1)


def test_saving_and_pickling_change_nothing(shift, model, tmp_path):
    model.model_.save(tmp_path)
    for copy in (Model.load(tmp_path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(shift.test), model.predict_proba(shift.test))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_on_shuffled_labels_the_estimated_auc_is_about_a_half(simulate, seed):
    table = simulate(6000, seed)
    table["label"] = np.random.default_rng(seed).permutation(table["label"])
    shift = inject_shift(table, "label", "mcar", 0.5, random_state=seed)
    estimate = fit(shift.source, {"clinic": shift.target}).evaluation_.targets["clinic"]
    assert estimate.estimated_auc == pytest.approx(0.5, abs=0.06)


@pytest.mark.usefixtures("brief")
def test_a_targets_own_labels_are_learnt_from(simulate):
    def site(rows, seed):  # the label means something else here
        table = simulate(rows, seed).assign(d=np.nan)
        return table.assign(label=np.where(table["b"] > 0, "ill", "well"))

    test = site(1000, 2)
    targets = (site(800, 1), site(800, 1).drop(columns="label"))
    with_labels, without = (fit(simulate(800, 0), {"site": rows}).score(test, test["label"]) for rows in targets)
    assert with_labels > without + 0.1


def test_a_new_gap_is_not_read_as_zero(simulate):
    table = simulate(800, 0).assign(a=lambda frame: frame["a"] + 100)
    model, typical = fit(table), table.assign(a=100.0)
    gap, median, zero = (model.predict_proba(typical.assign(a=value))[:, 0] for value in (np.nan, 100.0, 0.0))
    assert np.abs(gap - median).mean() < np.abs(gap - zero).mean() / 3


@pytest.mark.usefixtures("brief")
def test_a_code_of_nines_is_a_gap_only_far_outside_the_sources_range(simulate):
    table = simulate(200, 0).assign(a=lambda frame: frame["a"].abs(), b=np.linspace(-600, 600, 200))
    encoding, codes = fit(table).model_.encoding, [-999, -99, 999, 999.9, 9999, 1000, -50]
    encoded = encoding.encode_raw(table.head(len(codes)).assign(a=codes, b=codes))
    gaps = {name: np.isnan(encoded[:, encoding.places[name].start]).tolist() for name in "ab"}
    assert gaps == {"a": [1, 1, 1, 1, 1, 0, 0], "b": [0, 0, 0, 0, 1, 0, 0]}


def test_a_rare_class_gets_a_threshold_that_finds_it(simulate):
    def rare(rows, seed):
        table = simulate(rows, seed)
        return table.assign(label=table["a"] + np.random.default_rng(seed + 9).logistic(size=rows) > 3.5)

    model, test = fit(rare(4000, 0)), rare(4000, 1)
    assert model.model_.threshold < 0.4
    assert f1_score(test["label"], model.predict(test)) > f1_score(test["label"], model.predict_proba(test)[:, 1] > 0.5)


AWKWARD = {
    "no gaps anywhere": lambda source, target: (source, target),
    "an empty and a constant column": lambda s, t: (s.assign(b=np.nan, c=1.0), t.assign(d=np.nan)),
    "only constants": lambda s, t: (s.assign(a=1, b=1, c=1, d=1, ward="x"), t),
    "only categories": lambda s, t: (s[["ward", "label"]], t[["ward"]].mask(t["a"] > 0)),
    "a class of one row": lambda s, t: (s.assign(label=["odd", *s["label"][1:]]), t.assign(a=np.nan)),
    "thirty classes": lambda s, t: (s.assign(label=[f"c{i % 30}" for i in range(len(s))]), t.assign(a=np.nan)),
    "four source rows": lambda s, t: (s[:4].assign(label=[0, 1, 0, 1], a=[1, None, 2, 3]), t.assign(b=np.nan)),
    "one target row": lambda s, t: (s.assign(a=s["a"].where(s["b"] > 0)), t[:1].assign(b=np.nan)),
    "a target with nothing in it": lambda s, t: (s, t.mask(t.notna())),
    "one labelled target row": lambda s, t: (s, t.assign(label=[None, "ill"] + [None] * (len(t) - 2))),
    "enormous values": lambda s, t: (s.assign(a=s["a"] * 1e200, b=s["b"] + 1e12), t.assign(a=np.nan)),
}


@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.usefixtures("brief")
def test_awkward_tables_give_probabilities(simulate, case):
    source, target = AWKWARD[case](simulate(90, 0), simulate(70, 1).drop(columns="label"))
    model = fit(source, {"site": target}, effort="default" if case == "no gaps anywhere" else "fast")
    probabilities = model.predict_proba(target)
    assert probabilities.shape == (len(target), source["label"].nunique())
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert np.isfinite(model.evaluation_.targets["site"].estimated_auc)


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 7], [False, True], ["007", "7"]])
@pytest.mark.usefixtures("brief")
def test_predictions_keep_the_labels_own_spelling(simulate, labels):
    table = simulate(80, 0)
    table["label"] = [labels[int(ill)] for ill in table["label"] == "ill"]
    predicted = fit(table).predict(table).tolist()
    assert {(type(label), label) for label in predicted} == {(type(label), label) for label in labels}


def test_mistakes_are_refused_by_name(simulate):
    table = simulate(50, 0)
    with pytest.raises(InputError, match="X holds the label column"):
        AdaptiveClassifier().fit(table, table["label"])
    with pytest.raises(InputError, match="effort"):
        fit(table, effort="quick")
    with pytest.raises(InputError, match=r'Target "shop": .*another table'):
        fit(table, {"shop": pd.DataFrame({"price": [1]})})
    with pytest.raises(InputError, match="targets must map"):
        fit(table, table)


@pytest.mark.usefixtures("brief")
def test_with_no_shift_the_model_is_the_unadapted_one(simulate):
    table = simulate(1200, 0)
    table.loc[::3, "a"] = np.nan
    model = fit(table[:600], {"same": table[600:].drop(columns="label")})
    np.testing.assert_array_equal(model.predict_proba(table), model.unadapted_.predict_proba(table))
