import contextlib
import datetime as dt

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from dagan_core.scoring.errors import InputError
from dagan_core.tables import TableSettings, infer_schema, read_table, write_table
from dagan_core.tables.spelling import spell

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)

SOURCE = pd.DataFrame(
    {
        "number": ["1.5", "2"],
        "euros": ["1.000,50 €", "2,00 €"],
        "category": ["007", "a"],
        "boolean": ["true", "false"],
        "date": ["13/01/2024", "01/02/2024"],
        "zoned": ["2024-01-13T00:00+05:30", "2024-02-01T10:00+05:30"],
        "short": ["13/01/24", "01/02/95"],
        "digits_date": ["20240113", "20240201"],
        "clock": ["09:30", "17:05"],
    }
)
SCHEMA = infer_schema(pd.concat([SOURCE] * 2), settings=TableSettings(date_order="dmy"))
MOMENTS = st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2200, 1, 1))
ANY_CELL = st.one_of(
    st.none(),
    st.text(max_size=6),
    st.text("0123456789.,-+e% /$()", max_size=10),
    st.floats().map(str),
    st.integers().map(str),
    MOMENTS.map(str),
    MOMENTS.map(lambda moment: f"{moment:%d/%m/%Y}"),
    MOMENTS.map(lambda moment: f"{moment:%d/%m/%y}"),
    MOMENTS.map(lambda moment: f"{moment:%Y-%m-%dT%H:%M}Z"),
    st.sampled_from(["NA", "TRUE", "A", "7", "inf", "<1.5", "12:05", "20240131", "9999-12-31T23:59:59+01:00"]),
)


@seeded
@given(st.lists(ANY_CELL, min_size=1, max_size=8), st.sampled_from(["str", "string[python]", object, "category"]))
def test_a_cell_means_the_same_alone_as_in_any_batch(cells, dtype):
    for column in SCHEMA.columns:
        together = column.read(pd.Series(cells, dtype=dtype))
        for position, cell in enumerate(cells):
            alone = column.read_cells([cell])
            assert alone.unreadable[0] == together.unreadable[position]
            limit = len(column.levels) if column.kind == "category" else None
            values = [
                reading if limit is None else min(reading, limit)
                for reading in (alone.values[0], together.values[position])
            ]
            np.testing.assert_equal(*values)


@seeded
@given(st.lists(st.one_of(ANY_CELL, st.floats(), st.booleans(), MOMENTS), min_size=1, max_size=40), st.randoms())
def test_any_column_is_refused_or_coerced_for_good_whatever_its_order(cells, random):
    frame = pd.DataFrame({"x": pd.Series(cells, dtype=object)})
    try:
        schema = infer_schema(frame)
    except InputError:
        return
    coerced = schema.coerce(frame)
    pd.testing.assert_frame_equal(schema.coerce(coerced), coerced)
    assert infer_schema(frame.iloc[random.sample(range(len(cells)), len(cells))]) == schema


@seeded
@given(st.integers(-(10**9), 10**9), MOMENTS)
def test_a_value_that_is_spelled_reads_back(cents, moment):
    for name, value in (("euros", cents / 100), ("date", pd.Timestamp(moment.date()))):
        assert SCHEMA[name].read(spell(SCHEMA[name], pd.Series([value]))).values[0] == value


@seeded
@given(st.lists(st.tuples(*[st.text('ab ,;"\n\r\t|é=', min_size=1, max_size=5)] * 3), min_size=1, max_size=6))
def test_any_text_survives_csv(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "survives.csv"
    frame = pd.DataFrame(rows, columns=["x", "y", "z"])
    write_table(frame, path)
    pd.testing.assert_frame_equal(read_table(path), frame)


@settings(seeded, max_examples=100)
@given(st.text('a1.,;"\n\r\t #', max_size=30))
def test_any_file_is_read_or_refused(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(content.encode())
    with contextlib.suppress(InputError):
        table = read_table(path)
        assert table.size and table.columns.is_unique
