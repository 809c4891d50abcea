import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from dagan_core import Imputer, InputError, inject
from dagan_core.imputation import ImputationWarning
from dagan_core.imputation.settings import ImputerSettings
from dagan_core.tables.settings import TableSettings

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::dagan_core.imputation.ImputationWarning")


@pytest.fixture(scope="module")
def fitted(people):
    masked = inject(people(300), "mcar", 0.15).set_axis([f"r{n}" for n in range(300)])
    return Imputer(effort="fast").fit(masked), masked


def test_every_type_is_filled_well_and_observed_cells_stay(fitted, people):
    imputer, masked = fitted
    before, truth = masked.copy(), people(300).set_axis(masked.index)
    filled = imputer.transform(masked)
    pd.testing.assert_frame_equal(masked, before)
    pd.testing.assert_frame_equal(filled.mask(masked.isna()), masked)
    assert filled.notna().all().all()
    assert (filled["age"] % 1 == 0).all()
    assert (filled["born"] == filled["born"].dt.normalize()).all()
    assert (filled["age"] - truth["age"])[masked["age"].isna()].abs().mean() < 2
    assert (filled["grade"] == truth["grade"])[masked["grade"].isna()].mean() > 0.85
    assert imputer.quality_["verdict"].str.startswith("beats").all()


def test_a_row_alone_is_filled_as_in_a_batch(fitted):
    imputer, masked = fitted
    rows = pd.concat([masked[masked.isna().any(axis=1)][:4], masked[:1].mask(np.ones((1, 5), bool))])
    alone = pd.concat([imputer.transform(rows.iloc[[at]]) for at in range(5)])
    pd.testing.assert_frame_equal(alone, imputer.transform(rows))
    assert imputer.transform(masked[:0]).empty


def test_headers_are_matched_and_unseen_levels_are_kept(fitted):
    rows = pd.DataFrame({"GRADE": ["intern", None], "Age ": [None, 66], "pay": [30_000.0, 66_000.0], "note": "x"})
    filling = fitted[0].fill(rows)
    assert filling.table.columns.tolist() == rows.columns.tolist()
    assert filling.table["GRADE"].tolist() == ["intern", "chief"]
    assert 25 <= filling.table["Age "][0] <= 36
    assert any('"born" is not in the table' in note for note in filling.notes)


def test_gaps_in_a_column_that_had_none_in_training_are_filled(people):
    imputer = Imputer(effort="fast").fit(people(150)[["age", "pay", "grade"]])
    filled = imputer.transform(pd.DataFrame({"age": [None, 65], "pay": [25_000, None], "grade": None}))
    assert filled["grade"].tolist() == ["junior", "chief"]
    assert filled["pay"][1] == pytest.approx(65_000, rel=0.1)


def test_fills_take_the_spelling_of_text_cells():
    table = pd.DataFrame(
        {"code": ["007", "042"] * 15, "count": ["10", "30"] * 15, "day": ["31/01/2024", "25/12/2023"] * 15}
    )
    table.loc[0, "code"], table.loc[1, "count"], table.loc[2, "day"] = "", "N/A", None
    filled = Imputer().fit_transform(table)
    assert filled.iloc[:3].to_numpy().tolist() == [
        ["007", "10", "31/01/2024"],
        ["042", "30", "25/12/2023"],
        ["007", "10", "31/01/2024"],
    ]


def test_integer_codes_are_filled_with_a_code_that_exists():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"code": pd.array(random.choice([10, 20, 99], 60), "Int64"), "x": random.normal(size=60)})
    filled = Imputer(["code"]).fit_transform(inject(table, "mcar", 0.3, ["code"]))
    assert filled["code"].dtype == "Int64"
    assert set(filled["code"]) <= {10, 20, 99}


def test_codes_that_were_numbers_come_back_as_numbers():
    table = pd.DataFrame({"code": [3, 7, 11] * 20, "x": [0.1, 5.2, 9.3] * 20})
    imputer = Imputer(["code"], min_precision=0.9).fit(table)
    assert imputer.transform(table[:3].assign(code=np.nan))["code"].tolist() == [3, 7, 11]
    assert imputer.predict_top_k(table[:3])["candidate_1"].tolist() == [3, 7, 11]


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_a_number_does_not_matter(unit):
    table = pd.DataFrame({"x": np.linspace(0, 1, 30), "y": np.linspace(0, 2, 30) * unit})
    imputer = Imputer(["y"]).fit(table)
    assert imputer.transform(table.assign(y=np.nan))["y"][10] / unit == pytest.approx(20 / 29, abs=0.03)
    assert imputer.quality_.loc["y", "verdict"] == "beats the mean"


def test_no_column_is_skipped_in_silence(products):
    table = products(60).assign(empty=np.nan, id=[f"P-{n:04}" for n in range(60)], constant=0.1)
    table.loc[0, ["title", "id", "color", "constant"]] = None
    with pytest.warns(ImputationWarning) as caught:
        filled = Imputer(models=["linear"]).fit_transform(table)
    said = " ".join(str(each.message) for each in caught)
    for name, reason in (("title", "free text"), ("empty", "no observed value"), ("id", "identifier")):
        assert f'"{name}" keeps' in said and reason in said
        pd.testing.assert_series_equal(filled[name], table[name])
    assert filled["constant"][0] == 0.1
    assert filled["color"].notna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["colour"]}, 'no column to fill "colour". Did you mean "color"'),
        ({"columns": ["empty"]}, '"empty" cannot be filled: it has no observed value'),
        ({"columns": ["title"]}, '"title" cannot be filled: it is free text'),
        ({"columns": []}, "no column to fill is named"),
        ({"inputs": ["titel"]}, 'no input column "titel"'),
        ({"min_precision": 95}, "min_precision"),
        ({"time_limit": 0}, "time_limit"),
        ({"models": ["forest"]}, "models"),
        ({"featurizers": {"title": "bert"}}, "not a featurizer"),
        ({"featurizers": {"title": "calendar"}}, "needs dates"),
        ({"class_weight": {"color": {"pink": 2}}}, 'no class "pink"'),
    ],
)
def test_a_request_that_cannot_be_met_says_why(products, options, message):
    with pytest.raises(InputError, match=message):
        Imputer(**options).fit(products(30).assign(empty=None))


def test_only_the_inputs_are_read(people):
    table = people(120).assign(noise=np.random.default_rng(0).normal(size=120))
    imputer = Imputer(["grade"], inputs=["noise"]).fit(table)
    assert imputer.quality_.loc["grade", "verdict"] == "no better than the mode"
    pd.testing.assert_frame_equal(imputer.predict_proba(table), imputer.predict_proba(table.assign(age=20)))
    with pytest.raises(InputError, match='lacks "grade"'):
        imputer.transform(table.drop(columns="grade"))


def test_settings_left_empty_keep_the_imputers_defaults():
    assert Imputer.from_settings(ImputerSettings()).get_params() == Imputer().get_params()
    chosen = Imputer.from_settings(ImputerSettings(columns=["a"], min_precision=0.9, seed=3))
    assert chosen.get_params() == Imputer(["a"], min_precision=0.9, random_state=3).get_params()


def test_own_markers_are_gaps():
    table = pd.DataFrame({"x": np.linspace(0, 1, 30), "y": np.linspace(0, 2, 30)})
    table.loc[10, "y"] = -999
    filled = Imputer(table_settings=TableSettings(missing=["-999"])).fit_transform(table)
    assert filled["y"][10] == pytest.approx(20 / 29, abs=0.03)


def test_it_is_a_scikit_learn_transformer():
    x = np.random.default_rng(0).normal(size=(30, 2)) @ [[1, 1, 0], [0, 1, 1]]
    y, x[::5, 1] = x[:, 1].copy(), np.nan
    pipeline = clone(make_pipeline(Imputer(), LinearRegression())).fit(x, y)
    assert pipeline.score(x, y) > 0.99
    assert isinstance(pipeline[0].transform(x), np.ndarray)
    assert pipeline[0].get_feature_names_out().tolist() == ["x0", "x1", "x2"]
    with pytest.raises(NotFittedError):
        Imputer().transform(x)


CELLS = [
    st.floats(-1e12, 1e12),
    st.integers(0, 3),
    st.sampled_from(["a", "b", "c d"]),
    st.booleans(),
    st.dates(pd.Timestamp("1900").date(), pd.Timestamp("2100").date()).map(pd.Timestamp),
]


@st.composite
def tiny_tables(draw):
    rows, kinds = draw(st.integers(1, 12)), draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4))
    columns = [[draw(kind), *draw(st.lists(st.none() | kind, min_size=rows - 1, max_size=rows - 1))] for kind in kinds]
    return pd.DataFrame(dict(enumerate(columns))).set_axis([0] * rows)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(tiny_tables())
def test_any_tiny_table_is_filled_and_otherwise_unchanged(table):
    filled = Imputer().fit_transform(table)
    assert filled.notna().all().all()
    assert ((filled == table) | table.isna()).all().all()


def test_too_many_columns_are_refused_before_any_is_read_unless_fewer_are_named():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3_000))).add_prefix("x")
    with pytest.raises(InputError, match="up to 2,000 columns, not 3,000"):
        Imputer().fit(table)
    table.loc[0, "x0"] = None
    assert Imputer(["x0"], inputs=["x1"], models=["mixture"]).fit_transform(table).notna().all(axis=None)
