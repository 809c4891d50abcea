import numpy as np
import pandas as pd
import pytest

from dagan_core.scoring.errors import InputError
from dagan_core.synthetic.injection import inject, inject_shift

MECHANISMS = ["mcar", "mar", "mnar"]


@pytest.fixture
def table():
    rng, rows = np.random.default_rng(0), 1000
    return pd.DataFrame(
        {
            "colour": rng.choice(["red", "green", "blue"], rows),
            "height": rng.normal(size=rows),
            "count": rng.integers(5, size=rows),
            "serial": 2**60 + np.arange(rows),
            "flag": rng.random(rows) < 0.5,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=rows), "D"),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], rows)),
            "mixed": pd.Series([1, "one"] * (rows // 2), dtype=object),
        }
    ).set_axis(np.arange(rows) // 2)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_columns_of_any_type_lose_the_rate_and_keep_their_other_values(table, mechanism):
    before, columns = table.copy(), table.columns.drop("height")
    result = inject(table, mechanism, 0.3, columns)
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_series_equal(result["height"], table["height"])
    for name in columns:
        observed = result[name].notna().to_numpy()
        assert observed.mean() == pytest.approx(0.7, abs=0.05)
        assert result[name][observed].tolist() == table[name][observed].tolist()


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_the_seed_decides_the_gaps(table, mechanism):
    first, again, other = (inject(table, mechanism, 0.5, random_state=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_mar_gaps_are_one_run_along_a_numeric_column_that_stays_complete(table):
    missing = inject(table, "mar", 0.4).sort_values("height").isna().astype(int)
    assert missing.pop("height").sum() == 0
    assert (missing.sum() == 400).all()
    assert (missing.diff().abs().sum() <= 2).all()


def test_mnar_removes_one_tail_or_the_other(table):
    tails = set()
    for seed in range(8):
        missing = inject(table, "mnar", 0.25, ["height"], seed)["height"].isna().to_numpy()
        tails.add(tuple(table["height"].rank()[missing].agg(["min", "max"])))
    assert tails == {(1, 250), (751, 1000)}


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_gaps_that_were_there_stay(table, mechanism):
    first = inject(table, "mcar", 0.2)
    assert inject(first, mechanism, 0.2, random_state=1).isna().to_numpy()[first.isna().to_numpy()].all()


@pytest.fixture
def numbers():
    values = np.random.default_rng(0).normal(size=(1000, 4))
    return pd.DataFrame(values, columns=list("abcd")).assign(y=values[:, 0] > 0)


@pytest.mark.parametrize(
    ("overlap", "source", "target"), [(False, [0.6, 0.6, 0, 0], [0, 0, 0.5, 0.5]), (True, [0.1] * 4, [0.5] * 4)]
)
def test_a_shift_splits_the_rows_and_moves_the_gaps(numbers, overlap, source, target):
    shift = inject_shift(numbers, "y", "mnar", overlap=overlap)
    assert [len(shift.source), len(shift.target), len(shift.test)] == [400, 400, 200]
    assert sorted([*shift.source.index, *shift.target.index, *shift.test.index]) == list(range(1000))
    assert shift.source.isna().mean().tolist() == pytest.approx([*source, 0])
    assert shift.target.isna().mean().tolist() == pytest.approx(target, abs=0.06)
    assert shift.target_labels.equals(numbers["y"][shift.target.index])


@pytest.mark.parametrize("seed", range(4))
def test_target_and_test_lose_the_same_tail(numbers, seed):
    shift = inject_shift(numbers, "y", "mnar", random_state=seed)
    assert shift.test[["c", "d"]].mean().tolist() == pytest.approx(shift.target[["c", "d"]].mean().tolist(), abs=0.3)


def test_one_seed_gives_one_source_whatever_the_rate(numbers):
    assert inject_shift(numbers, "y", "mar", 0.2).source.equals(inject_shift(numbers, "y", "mar", 0.8).source)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda table: inject(table, "random", 0.5), "mcar, mar, mnar"),
        (lambda table: inject(table, "mcar", 50), "between 0 and 1"),
        (lambda table: inject(table, "mcar", 0.5, ["z"]), "no column 'z'"),
        (lambda table: inject(table[["a", "a"]], "mcar", 0.5), "unique"),
        (lambda table: inject(table[["a"]], "mar", 0.5), "another column"),
        (lambda table: inject_shift(table, "outcome", "mcar"), "no column 'outcome'"),
        (lambda table: inject_shift(table[["a", "y"]], "y", "mcar"), "2 feature columns"),
    ],
)
def test_bad_arguments_are_refused(numbers, call, message):
    with pytest.raises(InputError, match=message):
        call(numbers)
