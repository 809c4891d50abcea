"""Values that are easily misread: each must mean what a person would read, and be written back as it came."""

import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from dagan_core.scoring.encoding import Encoding, encode_cells
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.schema import Schema
from dagan_core.tables import TableSettings, infer_schema
from dagan_core.tables.spelling import fill_cells

RANDOM = np.random.default_rng(0)
DAYS = pd.Series(pd.Timestamp("2022-01-05") + pd.to_timedelta(np.arange(0, 600, 7), "D"))
SPANS = pd.Series(pd.to_timedelta(np.arange(1, 80) * 1_020, "s"))
THIS_YEAR = dt.date.today().year


def stored(table, label=None, **settings):
    schema = infer_schema(pd.DataFrame(table), label, TableSettings(**settings))
    return Schema.from_dict(json.loads(json.dumps(schema.to_dict())))


def read(source, target=None, name="x"):
    """The target's cells after this source: the same alone as in a batch."""
    schema, frame = stored({name: source}), pd.DataFrame({name: source if target is None else target})
    together = schema.coerce(pd.concat([frame] * 40))[name].iloc[: len(frame)]
    pd.testing.assert_series_equal(schema.coerce(frame.head(30))[name], together.head(30))
    return together.astype(object).where(together.notna(), None).tolist()


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("x", 1939, 1999),
        ("x", 1920, 2005),
        ("x", 1995, THIS_YEAR + 3),
        ("x", THIS_YEAR - 2, THIS_YEAR + 15),
        ("dob", THIS_YEAR - 95, THIS_YEAR - 70),
        ("birth_date", THIS_YEAR - 97, THIS_YEAR),
        ("maturity", THIS_YEAR + 15, THIS_YEAR + 40),
    ],
)
def test_years_of_two_digits_fall_in_the_right_century(name, first, last):
    years = list(range(first, last + 1))
    assert [date.year for date in read([f"25/03/{year % 100:02}" for year in years], name=name)] == years


def test_a_source_with_whole_years_fixes_the_century_of_later_ones():
    assert read(["1931-05-20", "1960-01-01"], ["20/05/35"]) == [dt.datetime(1935, 5, 20)]


@pytest.mark.parametrize("far", ["9999-12-31", "0001-01-01", "1900-01-01"])
def test_a_far_date_is_kept_but_encoded_beside_the_others(far):
    table = pd.DataFrame({"x": [*DAYS.dt.strftime("%Y-%m-%d"), *[far] * 40]})
    schema = stored(table)
    cells = schema.coerce(table).x
    days = encode_cells(schema["x"], cells)
    assert cells.iloc[-1].year == int(far[:4])
    assert np.ptp(days) < 800
    assert days[-1] == (days.max() if far > "2022" else days.min())
    assert Encoding(schema).encode_raw(pd.DataFrame({"x": ["2040-01-01"]}))[0, 0] == 25_567


@pytest.mark.parametrize(
    ("name", "pattern"), [("x", "%Y%m%d"), ("x", "%Y%m%d%H%M%S"), ("admit_date", "%d%m%Y"), ("dob", "%m%d%Y")]
)
@pytest.mark.parametrize("dtype", ["str", "int64", "float64"])
def test_dates_written_as_whole_numbers_are_dates(name, pattern, dtype):
    cells = pd.concat([DAYS.dt.strftime(pattern), pd.Series(["0"])], ignore_index=True).astype(dtype)
    assert read(cells, name=name) == [*DAYS, None]


def test_a_zoned_source_is_read_by_its_own_clock():
    berlin = DAYS.dt.tz_localize("Europe/Berlin")
    for target in (berlin, berlin.dt.tz_convert("Asia/Tokyo"), berlin.astype(str), DAYS, DAYS.astype(str)):
        assert read(berlin, target) == DAYS.tolist()


def test_durations_and_times_of_day_are_seconds():
    spellings = ["01:30", "1:30:00", "0 days 01:30:00", "1:30 AM", "1h 30m", "90 min", "PT1H30M", "1.5 hours"]
    typed = [dt.time(1, 30), dt.timedelta(minutes=90), np.timedelta64(90, "m")]
    assert read(SPANS, pd.Series([*spellings, *typed, "NA"], dtype=object)) == [5_400] * 11 + [None]
    assert read(["14:30", "2:30 PM", "36:00:01", "-1 days +23:00:00"]) == [52_200, 52_200, 129_601, -3_600]
    with pytest.raises(InputError, match="Expected durations or times of day"):
        read(SPANS, ["soon"])


def test_a_limit_is_a_number_that_keeps_its_order():
    plain = [f"{number:.2f}" for number in np.linspace(1.2, 9, 20)]
    assert read([*plain, *["<1.2"] * 50], ["<1.2", "1.2", "≤ 1.2", "> 9"]) == [1.19, 1.2, 1.2, 9.01]
    assert read(range(5, 50, 5), ["<5", "<0.5"]) == [4, 0.4]


@pytest.mark.parametrize("marker", ["?", "N/A", "NULL", "null", "-"])
def test_a_marker_among_a_sources_words_is_a_gap(marker):
    assert read(["private", "state", marker] * 2)[:3] == ["private", "state", None]


def test_a_marker_among_signs_and_a_rare_none_are_values():
    assert read(["?", "!", "."] * 2)[:3] == ["?", "!", "."]
    assert read(["None", *["Mild"] * 99])[0] == "None"


def test_the_sources_own_sentinel_is_a_gap_to_a_classifier_only():
    table = pd.DataFrame({"x": [-999, 5, 7, 9], "y": [0, 1, 0, 1]})
    assert stored(table, "y").coerce(table).x.isna().tolist() == [True, False, False, False]
    assert stored(table).coerce(table).x[0] == -999


def test_minus_one_stays_a_temperature():
    source = {"celsius": RANDOM.normal(20, 6, 300).clip(1).round(1), "count": RANDOM.poisson(4, 300)}
    encoded = Encoding(stored(source)).encode_raw(pd.DataFrame({"celsius": [-1.0], "count": [-1]}))
    np.testing.assert_array_equal(encoded, [[-1, np.nan]])


def test_a_column_of_format_1_keeps_its_rules():
    style = {"decimal": ".", "thousands": "", "prefix": "", "suffix": "", "places": 0}
    old = {"levels": [], "integer": False, "bounds": [], "markers": [], "style": style, "date_order": "dmy"}
    columns = [old | {"name": "n", "kind": "number", "bounds": [18, 90]}, old | {"name": "d", "kind": "date"}]
    encoding = Encoding(Schema.from_dict({"columns": columns, "label": None, "ignored": {}, "header": ["n", "d"]}))
    rows = pd.DataFrame({"n": [-999, -1, 65535], "d": ["01/01/39", "1970-01-02T02:00+02:00", "9999-12-31"]})
    np.testing.assert_array_equal(encoding.encode_raw(rows), [[np.nan, 25_202], [-1, 1], [65535, 2_932_896]])
    with pytest.raises(InputError, match="holds text"):
        encoding.encode_raw(rows.assign(n="<5"))


BANDS = pd.Series(pd.cut(np.arange(60) % 20 + 1, [0, 5, 10, 20]))
WRITTEN = {
    **{
        pattern: DAYS.dt.strftime(pattern)
        for pattern in ("%d/%m/%y", "%d-%b-%y", "%Y%m%d", "%A, %B %d, %Y", "%Y-%m-%dT09:30:00.000+02:00", "%F %I:%M %p")
    },
    "SAS": DAYS.dt.strftime("%d%b%Y").str.upper(),
    "unpadded": DAYS.map(lambda day: f"{day.month}/{day.day}/{day.year}"),
    "months": DAYS.dt.strftime("%Y-%m"),
    "periods": DAYS.dt.to_period("M"),
    "whole dates": DAYS.dt.strftime("%Y%m%d").astype("Int64"),
    "zoned": DAYS.dt.tz_localize("Europe/Berlin"),
    "zoned as text": DAYS.shift(-30).dropna().dt.tz_localize("Europe/Berlin").astype(str),
    "zoned objects": DAYS.dt.tz_localize("America/New_York").astype(object),
    "zoned in Arrow": DAYS.dt.tz_localize("Europe/Berlin").astype("timestamp[us, tz=Europe/Berlin][pyarrow]"),
    "durations": SPANS,
    "durations in Arrow": SPANS.astype("duration[us][pyarrow]"),
    "durations as text": SPANS.astype(str),
    "times": (pd.Timestamp(0) + SPANS).dt.time,
    "times as text": (pd.Timestamp(0) + SPANS).dt.strftime("%H:%M"),
    "decimals": pd.Series([Decimal(cents).scaleb(-2) for cents in range(150, 900, 10)]),
    "limits": pd.Series(["<1.2"] * 9 + [f"1.{tenth}" for tenth in range(2, 10)]),
    "bands": BANDS,
    "bands as objects": BANDS.astype(object),
    "codes": pd.Series(pd.Categorical([100, 120, 140] * 9)),
}


@pytest.mark.parametrize("kind", WRITTEN)
def test_an_estimate_near_a_cell_is_written_as_that_cell_was(kind):
    cells = WRITTEN[kind]
    gappy = cells.mask(cells.index == 1)
    schema = stored({"x": gappy})
    values = schema.coerce(cells.to_frame("x")).x.where(cells.index == 1)
    if schema["x"].kind != "category":
        values += pd.Timedelta(hours=5) if schema["x"].kind == "date" else 0.003
    filled = fill_cells(schema["x"], gappy, values)
    assert (filled.dtype, repr(filled.tolist())) == (cells.dtype, repr(cells.tolist()))


def test_a_column_of_nothing_but_gaps_is_filled_in_the_sources_spelling():
    column = stored({"x": WRITTEN["SAS"]})["x"]
    assert fill_cells(column, pd.Series([None]), DAYS.head(1)).tolist() == ["05JAN2022"]


def test_bands_as_labels_keep_their_type_and_order():
    label = stored({"x": 1.5, "y": BANDS}, "y").label
    assert list(label.classes) == list(BANDS.cat.categories)
    assert label.encode(BANDS.mask(BANDS.index == 0)).tolist() == [-1, *BANDS.cat.codes[1:]]


@pytest.mark.parametrize("name", ["null", "NULL", "None"])
def test_a_class_called_null_is_a_class_or_is_named(name):
    assert name in stored({"x": 1.5, "y": [name, "gain", "loss"]}, "y").label.classes
    assert name in stored({"x": 1.5, "y": [name, "alternative"]}, "y").label.classes
    with pytest.warns(UserWarning, match=f'"{name}" count as unlabelled'):
        assert stored({"x": 1.5, "y": [name, "0", "1"]}, "y").label.classes == ("0", "1")


@pytest.mark.parametrize("names", [[1, 2, 3], [2, 0, 1], ["1", "b", "0"]])
def test_an_array_is_matched_by_position_whatever_the_names(names):
    values = RANDOM.normal(size=(9, 3))
    np.testing.assert_array_equal(stored(pd.DataFrame(values, columns=names)).coerce(pd.DataFrame(values)), values)
