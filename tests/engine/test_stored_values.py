"""A stored classifier holds no real value of one row."""

import re

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest

from dagan_core import AdaptiveClassifier
from dagan_core.learners.lightgbm import without_real_values
from dagan_core.scoring.rounding import roundest


def numbers_in(folder):
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        if file.suffix == ".npz":
            with np.load(file) as arrays:
                yield from (array.ravel().astype(float) for array in arrays.values())
        else:
            yield np.array(re.findall(r"\d+\.?\d*(?:e[-+]?\d+)?", file.read_text()), float)


@pytest.mark.parametrize("method", ["dagan", "paper"])
@pytest.mark.usefixtures("brief")
def test_no_planted_number_is_in_any_stored_file(method, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(7e5, 8e5, (401, 3)).round(3), columns=["a", "b", "c"])
    table.loc[5, "a"], table.loc[300, "b"] = 98_765_432.1, 87_654_321.9
    table["label"] = table["a"] + table["b"] + random.normal(0, 2e4, 401) > 1.5e6
    source, target = table[:201], table[201:].assign(c=table["c"].where(table["a"] > 7.5e5))
    model = AdaptiveClassifier(method, "fast").fit(source.drop(columns="label"), source["label"], {"north": target})
    model.model_.save(tmp_path)
    stored = np.concatenate(list(numbers_in(tmp_path)))
    assert (stored > 7e5).any()
    assert np.abs(stored[stored > 6e5, None] - table[["a", "b", "c"]].to_numpy().ravel()).min() > 0.002


def test_rounded_splits_divide_the_training_rows_as_before():
    random = np.random.default_rng(0)
    values = np.c_[random.normal(size=(400, 2)) * [1e-4, 1e9], random.integers(5, size=400)]
    values[::5, 0] = np.nan
    labels = np.isnan(values[:, 0]) + (values[:, 0] > 0) + values[:, 1] / 1e9 + (values[:, 2] == 1)
    booster = lgb.train({"verbose": -1, "num_threads": 1}, lgb.Dataset(values, labels, categorical_feature=[2]), 10)
    rounded = lgb.Booster(model_str=without_real_values(booster.model_to_string(), values))
    np.testing.assert_array_equal(rounded.predict(values), booster.predict(values))


def test_the_roundest_number_is_well_inside_its_range():
    low, high = np.array([[71.234, 78.9], [0.123456, 0.123471], [-3, 8], [5, 5], [0, 1]]).T
    assert roundest(low, high).tolist() == [75, 0.12346, 0, 5, 0.5]
