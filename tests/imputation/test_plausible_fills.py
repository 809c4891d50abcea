"""Fills that a person would accept, and draws that carry their uncertainty. All the tables are simulated."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from dagan_core import Imputer, InputError, inject

QUICK = {"models": ["linear"]}
CLASSES = {"tops": ["knits", "blouses", "shirts", "vests"], "bottoms": ["jeans", "skirts"], "dresses": ["gowns"]}


@pytest.fixture(scope="module")
def catalogue():
    """The commonest class is not in the commonest department, so two separate best guesses would clash."""
    random = np.random.default_rng(0)
    departments = random.choice(list(CLASSES), 400, p=[0.5, 0.2, 0.3])
    table = pd.DataFrame({"department": departments, "class": [random.choice(CLASSES[each]) for each in departments]})
    table["floor"] = table["department"].map({"tops": 1, "bottoms": 4, "dresses": 9})
    return table.assign(price=random.normal(40, 5, 400).round(2))


def test_related_gaps_are_filled_and_drawn_as_a_combination_that_occurs(catalogue):
    related = ["department", "class", "floor"]
    masked = inject(catalogue, "mcar", 0.4, related)
    imputer, real = Imputer(**QUICK).fit(masked), set(catalogue[related].itertuples(index=False))
    for filled in (imputer.transform(masked), *imputer.sample(masked, 3)):
        assert set(filled[related].itertuples(index=False)) <= real


def test_unrelated_columns_are_left_free(people):
    table = people(300)[["grade", "pay"]].assign(side=np.random.default_rng(1).choice(list("abcdefgh"), 300))
    assert Imputer(**QUICK).fit(table).ensemble_.combinations.allowed == {}


@pytest.mark.parametrize("inputs", [None, ["x", "order_id", "patient_id"]])
def test_no_identifier_is_filled_even_if_it_is_read(inputs):
    table = pd.DataFrame({"order_id": np.arange(80.0) + 500, "patient_id": np.arange(80) // 2 + 7000.0})
    table = table.assign(x=np.random.default_rng(0).normal(size=80)).mask(np.eye(80, 3, dtype=bool))
    filling = Imputer(inputs=inputs, **QUICK).fit(table).fill(table)
    assert filling.table.isna().sum().tolist() == [1, 1, 0]
    assert filling.cells.to_numpy().nonzero()[0].tolist() == [2]
    with pytest.raises(InputError, match="identifier"):
        Imputer(["order_id"], inputs=inputs).fit(table)


def test_fills_and_draws_keep_each_columns_type_and_spelling():
    x = np.random.default_rng(0).uniform(0, 9, 100)
    days = pd.Timestamp("2022-06-01") + pd.to_timedelta((30 * x).round(), "D")
    table = pd.DataFrame(
        {
            "price": [Decimal(f"{each:.2f}") for each in x],
            "stay": pd.to_timedelta((60 * x).round(), "min"),
            "seen": days.strftime("%d/%m/%Y"),
            "day": days.date,
            "crp": ["<1.2" if each < 1.2 else f"{each:.1f}" for each in x],
            "zip": np.array([10115, 20253, 80331])[(x // 3).astype(int)],
        }
    )
    masked = inject(table, "mcar", 0.2)
    imputer = Imputer(**QUICK).fit(masked)
    for filled in (imputer.transform(masked), imputer.sample(masked, 1)[0]):
        assert filled.dtypes.tolist() == masked.dtypes.tolist()
        assert {cell.as_tuple().exponent for cell in filled["price"]} == {-2}
        assert filled["seen"].str.fullmatch(r"\d\d/\d\d/202\d").all()
        assert set(map(type, filled["day"])) == {dt.date}
        assert all(cell == "<1.2" or float(cell) >= 1.2 for cell in filled["crp"])
        assert set(filled["zip"]) == {10115, 20253, 80331}


def test_far_dates_drag_no_fill_however_many_they_are():
    x = np.random.default_rng(0).normal(size=200)
    truth = np.datetime64("2020-06-01") + (300 * x).astype("timedelta64[D]")
    table = pd.DataFrame({"x": x, "end": truth.astype(str)})
    table.loc[1::3, "end"], table.loc[::6, "end"] = "9999-12-31", None
    filled = Imputer(["end"], models=["mixture"]).fit_transform(table)["end"]
    assert np.abs(filled[::6].to_numpy("datetime64[D]") - truth[::6]).max() < np.timedelta64(30, "D")
    assert (filled[1::3] == "9999-12-31").all()


def test_ratings_beside_text_are_filled_with_the_likeliest_and_not_the_mean(products):
    table = products(200, shares=(0.6, 0.1, 0.3), telling=0)
    table["stars"] = table.pop("color").map({"red": 5, "blue": 3, "green": 1})
    filled = Imputer(["stars"], **QUICK).fit(table).transform(table.assign(stars=np.nan))["stars"]
    assert (filled == 5).mean() > 0.8


def test_draws_spread_as_the_cells_do_and_repeat_with_the_seed():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.integers(18, 80, 400), "noise": random.normal(size=400)})
    masked = inject(table, "mcar", 0.4, ["age"])
    imputer, gaps = Imputer(models=["mixture"]).fit(masked), masked["age"].isna()
    first, second = imputer.sample(masked, draws=2)
    pd.testing.assert_frame_equal(first.mask(masked.isna()), masked)
    pd.testing.assert_frame_equal(first, imputer.sample(masked, draws=2)[0])
    assert first["age"][gaps].std() == pytest.approx(table["age"].std(), rel=0.2)
    assert (first["age"] != second["age"])[gaps].mean() > 0.9
    with pytest.raises(InputError, match="draws must be"):
        imputer.sample(masked, draws=0)


def test_a_rows_gaps_vary_together():
    x, error, noise = np.random.default_rng(0).normal(size=(3, 300))
    table = pd.DataFrame({"x": x, "y": x + error / 5, "noise": noise})
    drawn = Imputer(models=["mixture"]).fit(table).sample(table.assign(x=np.nan, y=np.nan), 1)[0]
    assert drawn["x"].corr(drawn["y"]) > 0.9
