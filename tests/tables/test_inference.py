import numpy as np
import pandas as pd
import pytest

from dagan_core.scoring.errors import InputError
from dagan_core.tables import TableSettings, infer_schema, read_table

ROWS = 400
RANDOM = np.random.default_rng(0)
WORDS = np.array(["red", "steel", "small", "door", "with", "hinge", "round", "table", "oak", "lamp"])


def kind(cells, name="x", **settings):
    schema = infer_schema(pd.DataFrame({name: cells, "other": 1.5}), settings=TableSettings(**settings))
    return schema.ignored[name] if name in schema.ignored else schema[name].kind


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("x", np.arange(ROWS), "a row identifier"),
        ("x", RANDOM.permutation(3 * ROWS)[:ROWS].astype(str), "a row identifier"),
        ("x", [f"P-{row}" for row in range(ROWS)], "a row identifier"),
        ("x", [f"{row:06}" for row in range(ROWS)], "a row identifier"),
        ("x", [RANDOM.bytes(16).hex() for _ in range(ROWS)], "a row identifier"),
        ("patientId", RANDOM.integers(10**8, 10**9, ROWS), "a row identifier"),
        ("Unnamed: 0", [0, 5, 9], "a row identifier"),
        ("income", RANDOM.choice(20_000, ROWS, replace=False), "number"),
        ("paid", np.sort(RANDOM.integers(0, 10**7, ROWS)), "number"),
        ("height", RANDOM.normal(size=ROWS), "number"),
        ("site_id", RANDOM.integers(0, 9, ROWS), "category"),
        ("ZipCode", RANDOM.integers(10_000, 10_090, ROWS), "category"),
        ("product_no", RANDOM.integers(100, 140, ROWS).astype(float), "category"),
        ("x", RANDOM.choice(RANDOM.integers(10**5, 10**6, 30), ROWS), "category"),
        ("x", pd.Categorical(RANDOM.integers(0, 40, ROWS)), "category"),
        ("x", RANDOM.choice(np.arange(10_000, 90_000, 2_500), ROWS), "number"),
        ("clinic_visits", RANDOM.integers(0, 9, ROWS), "number"),
        ("x", ["<5", "5", ">5"] * 9, "category"),
        ("x", ["7 days", "30 days"] * 9, "category"),
        ("x", [f"{metres}m" for metres in range(30)] * 9, "category"),
        ("x", [20220531, 20220601, 20230101], "date"),
        ("x", [20220531, 20220601, 20220631], "number"),
        ("x", [1, 2, 3, 4, 5], "number"),
        ("x", [7] * ROWS, "number"),
        ("x", pd.date_range("2024", periods=ROWS).astype(str), "date"),
        ("x", [" ".join(RANDOM.choice(WORDS, 6)) for _ in range(ROWS)], "text"),
        ("x", ["".join(map(chr, RANDOM.integers(0x4E00, 0x5000, 12))) for _ in range(ROWS)], "text"),
        ("x", [f"Department of {word} and more" for word in RANDOM.choice(WORDS, ROWS)], "category"),
        ("x", [f"shop {shop}" for shop in RANDOM.integers(0, ROWS, ROWS)], "category"),
        ("x", ["1", "2", "3+"], "category"),
        ("x", [*map(str, range(100, 140)), "V45", "E800"] * 2, "category"),
        ("x", ["1.2.10", "1.3.11", "2.0.12"], "category"),
        ("x", ["May", "June"], "category"),
        ("x", [None] * 5, "category"),
        ("x", ["true", "FALSE", None], "boolean"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_column_is_taken_for_what_it_is(name, cells, expected):
    assert kind(cells, name) == expected


def test_settings_outrank_inference():
    assert kind(np.arange(ROWS), types={"X": "number"}) == "number"
    assert kind(["007", "008"], types={"x": "number"}) == "number"
    assert kind([1, 2], types={"x": "category"}) == "category"
    assert kind([20240131], types={"x": "date"}) == "date"
    assert kind(["Y", "N"], types={"x": "boolean"}) == "boolean"
    assert kind(["a", "b"], types={"x": "text"}) == "text"
    assert kind([1, 2], ignore=["x"]) == "ignored by the settings"
    with pytest.raises(InputError, match=r'no column to ignore "othr"\. Did you mean "other"'):
        kind([1, 2], ignore=["othr"])


@pytest.mark.parametrize("stray", ["forty", "about 5.5", "<LOD"])
def test_a_stray_word_in_a_measurement_is_refused_rather_than_making_it_a_category(stray):
    cells = [*RANDOM.normal(size=30).astype(str), stray]
    with pytest.raises(InputError, match=f'row 31: "{stray}".*setting missing.*setting types'):
        kind(cells)
    assert kind(cells, missing=[stray]) == "number"


def test_integers_stay_integers_beside_a_gap():
    schema = infer_schema(pd.DataFrame({"a": [1, None], "b": ["1.0", "NA"], "c": [1, 1.5]}))
    assert [column.integer for column in schema.columns] == [True, True, False]


def test_a_table_with_nothing_to_learn_from_is_refused():
    with pytest.raises(InputError, match="empty"):
        infer_schema(pd.DataFrame({"a": []}))
    with pytest.raises(InputError, match="no column is left"):
        infer_schema(pd.DataFrame({"id": [1, 2, 3], "y": [0, 1, 0]}), "y")


def label_of(labels):
    return infer_schema(pd.DataFrame({"x": 1.5, "y": labels}), "y").label


@pytest.mark.parametrize(
    ("labels", "classes", "codes"),
    [
        (["b", "a", None, " b"], ("a", "b"), [1, 0, -1, 1]),
        ([10, 9, 10], (9, 10), [1, 0, 1]),
        ([1, 0, None], (0, 1), [1, 0, -1]),
        ([1.0, 0.0], (0.0, 1.0), [1, 0]),
        ([0.5, 1.5, 0.5, 1.5], (0.5, 1.5), [0, 1, 0, 1]),
        ([True, False, None], (False, True), [1, 0, -1]),
        (["1", "0", "NA"], ("0", "1"), [1, 0, -1]),
        (["yes", "no", "?"], ("no", "yes"), [1, 0, -1]),
        (["None", "Mild"], ("Mild", "None"), [1, 0]),
        (["NA", "EU"], ("EU", "NA"), [1, 0]),
        (["-", "+"], ("+", "-"), [1, 0]),
        (pd.Categorical([2, 1], categories=[3, 2, 1]), (1, 2), [1, 0]),
        (list(range(100)) * 3, tuple(range(100)), list(range(100)) * 3),
    ],
)
def test_classes_keep_their_spelling_and_type(labels, classes, codes):
    label = label_of(labels)
    assert [(value, type(value)) for value in label.classes] == [(value, type(value)) for value in classes]
    assert label.encode(pd.Series(labels)).tolist() == codes


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        ("10 9", (9, 10)),
        ("1 0.0 1.0", (0, 1)),
        ("True False", (False, True)),
        ("TRUE FALSE", ("FALSE", "TRUE")),
        ("01 02", ("01", "02")),
    ],
)
def test_labels_from_csv_get_a_type_only_if_it_keeps_their_spelling(tmp_path, written, classes):
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(f"1.5,{label}\n" for label in written.split()))
    assert repr(infer_schema(read_table(tmp_path / "a.csv"), "y").label.classes) == repr(classes)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "a", None], "only one class"),
        ([None, None], "empty in every row"),
        (RANDOM.normal(size=10), "continuous"),
        (RANDOM.normal(size=2_000).round(1), "continuous"),
        (RANDOM.lognormal(5, 1, 2_000).round(), "continuous"),
        ([f"r{row}" for row in range(50)], "names rows"),
        ([f"c{row}" for row in range(1_001)] * 2, "limit is 1,000 classes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_label_without_classes_is_refused(labels, message):
    with pytest.raises(InputError, match=message):
        label_of(labels)


def test_an_unknown_label_is_refused_with_the_nearest_name():
    frame = pd.DataFrame({"age": [1, 2], "Income": [0, 1]})
    assert infer_schema(frame, "income").label.name == "Income"
    with pytest.raises(InputError, match=r'no label column "incme"\. Did you mean "Income"'):
        infer_schema(frame, "incme")
    with pytest.raises(InputError, match='The table has "age", "Income"'):
        infer_schema(frame, "zzz")


def test_public_tables_get_the_kinds_that_a_person_would_give(data_folder):
    def kinds(name):
        return " ".join(column.kind for column in infer_schema(read_table(data_folder / name)).columns)

    assert kinds("text/products_test.parquet") == "category category text text"
    assert kinds("text/employee_salaries.parquet") == "category " * 6 + "date number number"


def test_the_column_that_names_a_rows_site_is_no_feature():
    table = pd.DataFrame({"age": [31, 45, 52, 67], "dagan_target": list("abab"), "ill": list("yyny")})
    assert infer_schema(table, "ill").names == ["age"]
