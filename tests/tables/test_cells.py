import datetime as dt
import io
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.schema import Schema
from dagan_core.tables import TableSettings, infer_schema
from dagan_core.tables.spelling import fill_cells

JANUARY_31 = dt.datetime(2024, 1, 31)


def plain(series):
    return series.astype(object).where(series.notna(), None).tolist()


def twice(frame):
    """A value that only one row has is not stored."""
    return pd.concat([frame] * 2, ignore_index=True)


def read(source, target=None, **settings):
    """What the target's cells mean after this source: the same in a small batch as in a large one."""
    schema = infer_schema(twice(pd.DataFrame({"x": source})), settings=TableSettings(**settings))
    schema = Schema.from_dict(json.loads(json.dumps(schema.to_dict())))
    frame = pd.DataFrame({"x": source if target is None else target})
    values = plain(schema.coerce(frame).x)
    assert plain(schema.coerce(pd.concat([frame] * 40)).x) == values * 40
    return values


@pytest.mark.parametrize("source", [[1.5, 2], ["a", "b"], [True, False], ["2024-01-31"]])
def test_blanks_nulls_and_infinity_are_missing_in_any_column(source):
    gaps = ["", "  ", "\xa0", None, np.nan, pd.NA, pd.NaT, np.inf, -np.inf, np.datetime64("NaT")]
    assert read(source, pd.Series(gaps, dtype=object)) == [None] * len(gaps)


@pytest.mark.parametrize(("value", "meant"), [("1.5", 1.5), ("2024-01-31", JANUARY_31), ("TRUE", 1.0)])
def test_markers_among_numbers_dates_and_booleans_are_missing(value, meant):
    markers = ["NA", "N/A", "null", "NaN", "?", "-", ".", "#N/A", " n/a "]
    assert read([value, *markers]) == read([value], [value, *markers]) == [meant] + [None] * len(markers)


def test_infinity_as_text_is_missing():
    assert read([1, 2], ["inf", "-Infinity", "1e999", "3"]) == [None, None, None, 3]


@pytest.mark.parametrize("values", [["DE", "NA", "FR"], ["Mild", "None", "Severe"], ["+", "-"]])
def test_a_marker_that_the_source_has_as_a_value_is_a_value(values):
    assert read(values) == values


def test_the_marker_of_a_tables_numbers_is_a_gap_in_its_categories_unless_it_fits_in():
    table = {
        "n": ["1", "NA", "None"],
        "sex": ["M", "F", "NA"],
        "land": ["DE", "NA", "FR"],
        "pain": ["Mild", "None", "NA"],
    }
    levels = [column.levels for column in infer_schema(twice(pd.DataFrame(table))).columns]
    assert levels == [(), ("F", "M"), ("DE", "FR", "NA"), ("Mild", "None")]


def test_a_marker_that_the_source_never_has_is_missing():
    assert read(["DE", "FR"], ["NA", "NULL", "?", "IT"]) == [None, None, None, "IT"]


def test_the_users_own_markers_are_missing():
    assert read([1, -999, 3], [-999, "-999.0", "Refused", 0], missing=[-999, "refused"]) == [None, None, None, 0]
    assert read(["a", "unknown", "9"], ["a", "UNKNOWN", 9.0], missing=["unknown", 9]) == ["a", None, None]
    assert read(["2024-01-31", "1900-01-01"], missing=["1900-01-01"]) == [JANUARY_31, None]
    frame = pd.DataFrame({"Chol": [0, 200], "kids": [0, 2]})
    schema = infer_schema(frame, settings=TableSettings(missing_by_column={"chol": [0]}))
    assert plain(schema.coerce(frame).iloc[0]) == [None, 0]


def test_one_value_is_the_same_in_any_type():
    ones = pd.Series([1, 1.0, "1", "1.0", " 1 ", np.int8(1), np.float32(1), Decimal("1.00")], dtype=object)
    assert read([1, 2], ones) == [1.0] * 8
    assert read(["1", "2", "3+"], ones) == read([1.0, 2.0, None], ones, types={"x": "category"}) == ["1"] * 8
    trues = pd.Series(["true", "TRUE", "True", True, np.True_, 1, "1.0", "yes"], dtype=object)
    assert read([True, False], trues) == read(["true", "FALSE"], trues) == read([0, 1], trues) == [1.0] * 8
    assert read(["Yes", "No"], trues) == ["Yes"] * 8


@pytest.mark.parametrize("dtype", ["Int64", "Float32", "float16", "string", "string[python]", "int64[pyarrow]"])
def test_any_dtype_will_do(dtype):
    cells = pd.Series([1, None, 20], dtype="Int64").astype(dtype)
    assert read(cells) == [1, None, 20]
    assert read(["1", "20", "x"], cells) == ["1", None, "20"]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1,234.5", 1234.5),
        ("1,234", 1234),
        ("1.234", 1.234),
        ("1,234,567", 1234567),
        ("1.234.567,5", 1234567.5),
        ("12,34,567", 1234567),
        ("1\xa0234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("0,125", 0.125),
        ("12,5", 12.5),
        ("\N{MINUS SIGN}3", -3),
        ("(1,200)", -1200),
        ("4.2-", -4.2),
        ("-$5.50", -5.5),
        ("5,50 €", 5.5),
        ("12.3%", 0.123),
        ("+1.5E3", 1500),
        ("\uff17\uff11\uff0e\uff12", 71.2),
    ],
)
def test_numbers_as_people_write_them(text, number):
    assert read([1.5, 2], [text]) == [number]


def test_the_source_fixes_the_decimal_mark():
    with pytest.raises(InputError, match="may mark decimals or thousands"):
        read([0.125, 2], ["-1,234"])
    assert read(["1,5", "2,25"], ["1,234", "1.234"]) == [1.234, 1.234]
    assert read(["1.000,5", "2,25"], ["1,234", "1.234"]) == [1.234, 1234]


@pytest.mark.parametrize(
    "text", ["forty", "1,2,3", "1_000", "<<5", "12 kg", "1-2", "--5", "0x10", "1.2.3", "true", "$"]
)
def test_text_among_numbers_is_refused(text):
    with pytest.raises(InputError, match=r'column "x" holds text in 1 of 3 rows \(row 2: '):
        read([1.5, 2], ["1", text, "3"])


def test_codes_keep_their_zeros_and_are_found_without_them():
    assert read(["007", "010", "120"], pd.Series(["007", 7, 10.0, "0120"], dtype=object)) == [
        "007",
        "007",
        "010",
        "120",
    ]
    assert read(["007", "7", "07"]) == ["007", "7", "07"]
    assert read(["12345678901234567890", "12345678901234567891"])[1] == "12345678901234567891"


def test_case_and_padding_do_not_matter_unless_the_source_tells_them_apart():
    assert read(["East wing", "Süd"], [" EAST  WING ", "su\u0308d"]) == ["East wing", "Süd"]
    assert read(["aa", "Aa", "AA", "Aa"], ["aa", " AA", "aA"]) == ["aa", "AA", "Aa"]


def test_unseen_categories_come_after_the_levels():
    schema = infer_schema(twice(pd.DataFrame({"x": ["b", "a", "b"]})))
    coerced = schema.coerce(pd.DataFrame({"x": ["new", "a", "NEW"]})).x
    assert (coerced.cat.categories.tolist(), coerced.cat.codes.tolist()) == (["b", "a", "new"], [2, 1, 2])


def test_a_column_that_was_empty_accepts_anything():
    assert read([None, np.nan], pd.Series([1.5, "x", "NA"], dtype=object)) == ["1.5", "x", None]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024", "31.01.24", "31-01-2024", "31 Jan 2024"),
        *("31-JAN-24", "January 31st, 2024", "Wed, 31 Jan 2024", "31. Januar 2024", "31 janvier 2024", "2024年1月31日"),
        *("2024-01-31T00:00:00Z", "2024-01-31 02:00:00+02:00", "1/31/2024 12:00 AM", "2024-01-30T19:00:00.000-0500"),
    ],
)
def test_dates_in_any_spelling(text):
    assert read(["2020-05-06"], [text]) == [JANUARY_31]
    assert read([text], [text, "2024-01-31T00:00Z"])[1:] == read([text])


def test_dates_in_any_type():
    zoned = pd.Series([pd.Timestamp("2024-01-31 01:00", tz="Europe/Paris")])
    for cells in (zoned, [dt.date(2024, 1, 31)], [20240131], pd.Series([JANUARY_31], dtype="datetime64[ns]")):
        assert read([JANUARY_31], cells) == [JANUARY_31]


def test_the_source_or_the_setting_fixes_day_and_month():
    assert read(["13/01/2024"], ["01/02/2024"]) == read(["01/02/2024"], date_order="dmy") == [dt.datetime(2024, 2, 1)]
    assert read(["01/13/2024"], ["01/02/2024"]) == [dt.datetime(2024, 1, 2)]
    assert read(["13/01/2024"], ["2024-01-02"]) == [dt.datetime(2024, 1, 2)]
    assert read(["2024-01-01"], ["01/02/2024", "31/01/2024"]) == [dt.datetime(2024, 2, 1), JANUARY_31]


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (["01/02/2024", "03/04/2024"], None, "day and month cannot be told apart"),
        (["2024-01-01"], ["01/02/2024"], "day and month cannot be told apart"),
        (["13/01/2024", "01/13/2024"], None, "mixes dates"),
        (["13/01/2024"], ["01/13/2024"], "another order"),
        (["2024-01-01"], ["2024-02-30"], "Expected dates"),
        (["2024-01-01"], [45525], "Expected dates"),
    ],
)
def test_a_date_is_never_guessed(source, target, message):
    with pytest.raises(InputError, match=message):
        read(source, target)


def test_a_spreadsheets_serial_number_is_not_taken_for_a_date():
    with pytest.raises(InputError, match="format the column as dates"):
        read(["2024-01-31", "2024-02-01"], ["45519"])


SOURCE = pd.DataFrame({"id": ["p1", "p2", "p3"], "Blood Pressure": [1, 5, 5], "ward": list("aab"), "âge": [3, 4, 4]})


def test_headers_match_in_any_order_case_and_spacing():
    schema = infer_schema(SOURCE)
    target = SOURCE.set_axis(["ID", " blood_pressure", "WARD ", "A\u0302GE"], axis=1).iloc[:, ::-1].assign(extra=1)
    pd.testing.assert_frame_equal(schema.coerce(target), schema.coerce(SOURCE))
    with pytest.raises(InputError, match='"ward" and "Ward" both match "ward"'):
        schema.coerce(SOURCE.assign(Ward="a"))
    with pytest.raises(InputError, match='"ward" more than once'):
        schema.coerce(SOURCE[["ward", "ward", "âge"]])


def test_an_absent_column_is_missing_and_most_absent_is_another_table():
    schema = infer_schema(SOURCE)
    assert plain(schema.coerce(SOURCE.drop(columns="ward")).iloc[0]) == [1, None, 3]
    for other in (SOURCE[["id", "ward"]], pd.DataFrame()):
        with pytest.raises(InputError, match="another table"):
            schema.coerce(other)


def test_an_array_is_read_by_position():
    schema = infer_schema(SOURCE)
    pd.testing.assert_frame_equal(schema.coerce(pd.DataFrame(SOURCE.to_numpy())), schema.coerce(SOURCE))
    numbered = infer_schema(pd.DataFrame(np.eye(2)))
    assert numbered.coerce(pd.DataFrame({"1": [5], "0": [4]})).to_numpy().tolist() == [[4, 5]]


def test_rows_sent_as_json_or_csv_mean_the_same():
    source = pd.DataFrame({"n": [1, None], "b": [True, None], "c": ["007", None], "d": [JANUARY_31, None]})
    schema = infer_schema(twice(source))
    records = pd.DataFrame(json.loads(source.to_json(orient="records", date_format="iso")))
    for sent in (records, pd.read_csv(io.StringIO(source.to_csv(index=False)))):
        pd.testing.assert_frame_equal(schema.coerce(sent), schema.coerce(source))


@pytest.mark.parametrize(
    ("cells", "value", "written"),
    [
        (pd.Series(["1", "NA"]), 2.4, "2"),
        (pd.Series(["1.25", None]), 2.34567, "2.35"),
        (pd.Series(["$1,000.50", ""]), 1234.5, "$1,234.50"),
        (pd.Series(["1,5", None]), 2.5, "2,5"),
        (pd.Series(["12%", None]), 0.07, "7%"),
        (pd.Series(["007", None]), "007", "007"),
        (pd.Series(["TRUE", None]), 0.0, "FALSE"),
        (pd.Series(["13/01/2024", None]), dt.datetime(2024, 2, 1), "01/02/2024"),
        (pd.Series([1, None], dtype="Int64"), 2.4, 2),
        (pd.Series([1.5, None], dtype="float32"), 2.46, 2.5),
        (pd.Series([True, None], dtype="boolean"), 0.0, False),
        (pd.Series([True, None]), 0.0, False),
        (pd.Series(["a", None], dtype="category"), "b", "b"),
        (pd.Series([dt.date(2024, 1, 1), None]), JANUARY_31, dt.date(2024, 1, 31)),
        (
            pd.Series([pd.Timestamp("2024", tz="Asia/Tokyo"), None]),
            JANUARY_31,
            pd.Timestamp(JANUARY_31, tz="Asia/Tokyo"),
        ),
    ],
)
def test_a_value_is_written_back_in_the_columns_own_spelling_and_type(cells, value, written):
    (column,) = infer_schema(cells.to_frame("x")).columns
    filled = fill_cells(column, cells, pd.Series([None, value]))
    assert (filled.tolist(), filled.dtype.name) == ([cells[0], written], cells.dtype.name)
