"""Writing loses nothing: neither a value, nor what else the file held."""

import datetime as dt
from decimal import Decimal

import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from python_calamine import CalamineWorkbook

from dagan_core.scoring.errors import InputError
from dagan_core.tables import TableSettings, check_writable, overwriting, read_table, write_table

ROWS = [["age", "kg", "ward"], [31, 70.5, "a"], [45, 80.5, "b"], [50, 60.5, "a"]]
TEXTS = st.lists(
    st.sampled_from(["_x0041_", "_x005F_", "_", "\r", "\n", " ", "\0", "\uffff", "=", "<&"]) | st.text(max_size=2)
)
CELLS = st.one_of(
    TEXTS.map("".join).filter(bool),
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.decimals(allow_nan=False, allow_infinity=False),
    st.dates(),
    st.datetimes(),
    st.datetimes().map(lambda moment: moment.replace(microsecond=moment.microsecond // 1000 * 1000)),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(st.lists(CELLS, min_size=10, max_size=20))
@example(
    [dt.date(1899, 12, 31), dt.date(1900, 2, 28), dt.datetime(9999, 12, 31, 23, 59, 59, 999_000), "a_x0041_b", " "]
)
@example([0.1 + 0.2, Decimal("0.12345678901234567890"), 2**53 + 1, "\uffff", "_x0041_x0042_", "_x0041\r"])
def test_any_value_comes_back_from_a_workbook(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("out") / "a.xlsx"
    write_table(pd.DataFrame({"n": range(len(values)), "value": pd.Series(values, dtype=object)}), path)
    assert openpyxl.load_workbook(path).active.max_row == len(values) + 1
    rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()[1:]
    for value, (_, cell) in zip(values, rows, strict=True):
        if isinstance(value, dt.date):
            assert dt.datetime.fromisoformat(str(cell)) == dt.datetime.fromisoformat(str(value))
        elif isinstance(value, int | Decimal):
            assert Decimal(str(cell)) == value
        else:
            assert cell == value


def test_long_numbers_from_text_keep_their_digits(tmp_path):
    (tmp_path / "a.csv").write_text("x,n\n0.12345678901234567890,12345678901234567890\n1.5,2\n")
    write_table(read_table(tmp_path / "a.csv"), tmp_path / "a.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.values)[1:] == [
        ("0.12345678901234567890", "12345678901234567890"),
        (1.5, 2),
    ]


def test_text_that_no_workbook_can_hold_is_refused(tmp_path):
    for text, message in (("\ud800", "surrogate"), ("\0" * 5_000, "32,767 characters")):
        with pytest.raises(InputError, match=message):
            write_table(pd.DataFrame({"a": pd.Series([text], dtype=object)}), tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())


def workbook(path, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    change(book.active)
    book.save(path)
    return path


ADDITIONS = {
    'sheets "Sheet", "notes"': lambda sheet: sheet.parent.create_sheet("notes").append(["keep"]),
    "rows above the header": lambda sheet: (sheet.insert_rows(1), sheet.cell(1, 1, "Patients")),
    "notes under the table": lambda sheet: sheet.append(["Source: the register"]),
    "a row of totals": lambda sheet: sheet.append([126, 211.5, "Total"]),
    "not part of one plain table": lambda sheet: sheet.cell(3, 6, "ask Ann"),
    "charts": lambda sheet: sheet.parent.create_chartsheet().add_chart(BarChart()),
    "formulas": lambda sheet: sheet.cell(2, 2, "=A2*2"),
    "comments": lambda sheet: setattr(sheet["A2"], "comment", Comment("checked", "")),
}


@pytest.mark.parametrize("lost", ADDITIONS)
def test_a_workbook_that_holds_more_than_a_table_is_not_replaced(tmp_path, lost):
    path = workbook(tmp_path / "a.xlsx", ADDITIONS[lost])
    before = path.read_bytes()
    for write in (check_writable, lambda path: write_table(pd.DataFrame({"a": [1]}), path)):
        with pytest.raises(InputError, match=f"would lose.*{lost}"):
            write(path)
    assert path.read_bytes() == before


def test_a_workbook_of_one_table_is_replaced_again_and_again(tmp_path):
    path = workbook(tmp_path / "a.xlsx", lambda sheet: sheet.parent.create_sheet("empty"))
    for _ in range(2):
        write_table(read_table(path).eval("age = age + 1"), path)
    assert read_table(path)["age"].tolist() == [33, 47, 52]


BODY = "31,70.5,a\n45,80.5,b\n" * 100


@pytest.mark.parametrize("end_bytes", [200, 2**21])
@pytest.mark.parametrize(
    ("content", "encoding", "lost"),
    [
        (f"Patients\nage,kg,ward\n{BODY}", "utf-8", "rows above the header"),
        (f"Süd\nage,kg,ward\n{BODY}", "utf-16", "rows above the header"),
        (f"age,kg,ward\nyears,kg,\n{BODY}", "utf-8", "a second row"),
        (f"age,kg,ward\n{BODY}Source: Süd,,\n", "cp1252", "notes under the table"),
        (f"age,kg,ward\n{BODY}# checked\n", "utf-8", "comments"),
        (f"age,kg,ward\n{BODY}7600,15100,Total\n", "utf-8", "a row of totals"),
    ],
    ids=range(6),
)
def test_a_text_file_that_holds_more_than_a_table_is_not_replaced(
    tmp_path, monkeypatch, end_bytes, content, encoding, lost
):
    monkeypatch.setattr(overwriting, "_END_BYTES", end_bytes)
    (tmp_path / "a.csv").write_text(content, encoding=encoding)
    with pytest.raises(InputError, match=f"would lose.*{lost}"):
        check_writable(tmp_path / "a.csv")
    (tmp_path / "a.csv").write_text(f"age,kg,ward\n{BODY}", encoding=encoding)
    check_writable(tmp_path / "a.csv")


@pytest.mark.parametrize("end_bytes", range(200, 220, 4))
def test_the_lines_of_a_quoted_cell_are_not_taken_for_comments(tmp_path, monkeypatch, end_bytes):
    monkeypatch.setattr(overwriting, "_END_BYTES", end_bytes)
    (tmp_path / "a.csv").write_text("n,text\n" + '1,"a\n# b\n# c\nd"\n' * 100)
    write_table(pd.DataFrame({"n": [1]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "n\n1\n"


def test_rows_that_a_setting_passes_over_count_too(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\nname,ward\nAnn,a\n")
    with pytest.raises(InputError, match="rows above the header"):
        check_writable(tmp_path / "a.csv", TableSettings(header_row=2))
