import json

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

from dagan_core import Imputer, InputError, inject
from dagan_core.fitting import deadline
from dagan_core.imputation import Featurizer, ImputationWarning
from dagan_core.imputation.members.mixture import Components, _complete


class Digits(Featurizer):
    def fit(self, cells):
        self.seen = len(cells)
        return self

    def transform(self, cells):
        return np.array([[sum(map(int, cell[-3:]))] for cell in cells])


class LastDigit(Featurizer):
    def transform(self, cells):
        return sparse.csr_matrix(np.eye(10)[[int(cell[-1]) for cell in cells]])


def test_one_component_is_the_gaussian_conditional():
    scatter, mean = np.array([[1, 0.6, 0.3], [0.6, 2, 0.5], [0.3, 0.5, 1]]), np.array([1.0, 2, 3])
    found = _complete(Components(np.ones(1), mean[None], scatter[None]), np.array([[np.nan, 4, 2]]), 1e9)[0, 0]
    slopes = np.linalg.solve(scatter[1:, 1:], scatter[1:, 0])
    np.testing.assert_allclose(found, [1 + slopes @ [2, -1], np.sqrt(1 - slopes @ scatter[1:, 0])])


def test_the_blend_follows_a_curve():
    x = np.random.default_rng(0).uniform(-3, 3, 400)
    table = pd.DataFrame({"x": x, "y": np.sin(2 * x)})
    assert Imputer(["y"], models=["mixture"]).fit(table).quality_.loc["y", "gain"] > 0.8


def test_a_class_is_found_by_where_its_name_stands():
    random, names = np.random.default_rng(0), [f"shade{letter}" for letter in "abcdefghijkl"]
    pairs = np.array([random.choice(names, 2, replace=False) for _ in range(150)])
    texts = [f"with {other} trim item {n} color is {own}" for n, (own, other) in enumerate(pairs)]
    table = pd.DataFrame({"text": texts, "color": pairs[:, 0]})
    assert Imputer(["color"]).fit(table).quality_.loc["color", "error"] < 0.03


@pytest.mark.slow
def test_the_lstm_reads_word_order():
    random = np.random.default_rng(0)
    words = [random.permutation(["dog", "man", "saw", "a", "big", "old"]).tolist() for _ in range(200)]
    first = ["dog" if text.index("dog") < text.index("man") else "man" for text in words]
    table = pd.DataFrame({"text": map(" ".join, words), "first": first})
    imputer = Imputer(["first"], types={"text": "text"}, featurizers={"text": "lstm"}, models=["network"]).fit(table)
    assert imputer.quality_.loc["first", "error"] < 0.1


def test_a_weekday_is_seen_in_a_date():
    days = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, 900, 200), "D"))
    table = pd.DataFrame({"day": days, "open": days.dt.day_of_week < 5})
    assert Imputer(["open"]).fit(table).quality_.loc["open", "error"] < 0.03


def test_own_featurizers_are_used_stored_and_never_imported_by_name(tmp_path):
    table = pd.DataFrame({"serial": [f"SN-{n:03}" for n in np.random.default_rng(0).permutation(999)[:120]]})
    table["large"] = Digits().transform(table["serial"])[:, 0] > 13
    imputer = Imputer(["large"], featurizers={"serial": [Digits(), LastDigit()]}).fit(table)
    assert imputer.quality_.loc["large", "error"] < 0.12
    imputer.save(tmp_path)
    with pytest.raises(InputError, match=r"featurizers=\[Digits\]"):
        Imputer.load(tmp_path)
    loaded = Imputer.load(tmp_path, [Digits, LastDigit])
    assert loaded.featurizers["serial"][0].seen == 120
    pd.testing.assert_frame_equal(loaded.predict_proba(table), imputer.predict_proba(table))


def test_every_model_survives_storage_and_keeps_to_its_own_random_state(people, products, tmp_path):
    table = inject(people(2100).assign(title=products(2100)["title"]), "mcar", 0.1)
    options = {"models": ["mixture", "trees", "network"], "effort": "fast", "class_weight": {"retiring": {True: 2}}}
    states = np.random.get_state()[1].copy(), torch.get_rng_state()  # noqa: NPY002
    first, second = (Imputer(["pay", "born", "retiring"], **options).fit(table) for _ in range(2))
    assert (np.random.get_state()[1] == states[0]).all()  # noqa: NPY002
    assert (torch.get_rng_state() == states[1]).all()
    assert {member.kind for member in first.ensemble_.members.values()} >= {"mixture", "stack", "network"}
    first.save(tmp_path)
    assert {path.suffix for path in tmp_path.rglob("*.*")} == {".json", ".npz", ".txt"}
    for other in (second, Imputer.load(tmp_path)):
        pd.testing.assert_frame_equal(other.transform(table), first.transform(table))
        pd.testing.assert_frame_equal(other.quality_, first.quality_)
    manifest = tmp_path / "imputer.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        Imputer.load(tmp_path)


@pytest.fixture
def clock(monkeypatch):
    """Each look at the clock takes a hundredth of a second, whatever the machine."""

    class Clock:
        now = 0.0

        def monotonic(self):
            self.now += 0.01
            return self.now

    monkeypatch.setattr(deadline, "time", ticking := Clock())
    return ticking


def test_the_search_tries_settings_until_the_time_limit(people, clock):
    imputer = Imputer(["pay"], models=["linear"], effort="best", time_limit=2).fit(people(80))
    assert len({settings["cost"] for settings in imputer.trials_["settings"]}) > 5
    assert 1.5 < clock.now <= 2


def test_a_limit_too_short_for_any_model_falls_back_and_says_so(people, clock):
    table = inject(people(80), "mcar", 0.2)
    with pytest.warns(ImputationWarning, match="time limit ended"):
        filled = Imputer(time_limit=0.01).fit_transform(table)
    assert filled.notna().all().all()


@pytest.mark.slow
def test_the_products_need_fewer_errors_than_a_linear_model(data_folder):
    train, test = (pd.read_parquet(data_folder / "text" / f"products_{part}.parquet") for part in ("train", "test"))
    filled = Imputer(["color"], inputs=["title", "text"]).fit(train).transform(test.assign(color=None))
    assert (filled["color"] != test["color"]).mean() <= 0.8 * (1 - 0.886)
