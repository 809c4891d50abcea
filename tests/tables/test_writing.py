import datetime as dt
import os
import sys

import fsspec
import openpyxl
import pandas as pd
import pytest

from dagan.tasks.inbox.arrival import is_whole
from dagan_core.scoring.errors import InputError
from dagan_core.tables import check_writable, infer_schema, read_table, write_table

WRITTEN = 'zip,=name,n,note\n007,=1+1,1.50,"a, ""b""\nc"\n120, x ,,NA\n120,<b>,3,"\r"\n'


@pytest.fixture
def table(tmp_path):
    (tmp_path / "in.csv").write_bytes(WRITTEN.encode())
    return read_table(tmp_path / "in.csv")


def test_csv_cells_come_back_byte_for_byte(table, tmp_path):
    write_table([table[:1], table[1:]], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == WRITTEN.encode()


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "parquet", "feather", "jsonl", "json", "xlsx"])
def test_every_format_keeps_the_values(tmp_path, suffix):
    frame = pd.DataFrame(
        {
            "number": [0.1 + 0.2, None, 1e-30],
            "count": pd.array([1, 2, None], "Int64"),
            "code": pd.Categorical(["007", None, "é"]),
            "flag": [True, None, False],
            "when": pd.to_datetime(["2024-01-31 10:30", None, "2024-02-01 00:00"]),
            "day": [dt.date(2024, 1, 2), dt.date(2024, 1, 3), None],
            "mixed": [1, "n/a", 2.5],
        }
    )
    write_table(frame, tmp_path / "new" / f"out.{suffix}")
    schema = infer_schema(frame)
    pd.testing.assert_frame_equal(schema.coerce(read_table(tmp_path / "new")), schema.coerce(frame), rtol=1e-15, atol=0)


def test_in_a_workbook_text_is_text_and_numbers_are_numbers(table, tmp_path):
    write_table(table, tmp_path / "out.xlsx")
    header, first, second, _ = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert [(cell.value, cell.data_type) for cell in (header[1], *first[:3], second[0])] == [
        ("=name", "s"),
        ("007", "s"),
        ("=1+1", "s"),
        (1.5, "n"),
        ("120", "s"),
    ]


def test_a_later_chunk_may_change_a_columns_type(table, tmp_path):
    write_table([table[1:2], table[2:], table[:1]], tmp_path / "out.parquet")
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert written["zip"].tolist() == ["120", "120", "007"]
    assert written["n"].tolist()[1:] == [3.0, 1.5]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_failure_leaves_the_old_file_and_no_other(table, tmp_path, suffix):
    def chunks():
        yield table
        raise InputError("a bad row")

    out = tmp_path / "out" / f"a.{suffix}"
    out.parent.mkdir()
    out.write_text("old")
    with pytest.raises(InputError, match="a bad row"):
        write_table(chunks(), out)
    assert [(file, file.read_text()) for file in out.parent.iterdir()] == [(out, "old")]


def test_a_private_file_stays_private(table, tmp_path):
    (tmp_path / "in.csv").chmod(0o600)
    write_table(table, tmp_path / "in.csv")
    assert (tmp_path / "in.csv").stat().st_mode & 0o777 == 0o600


def test_a_url_is_written_like_a_path(table, tmp_path):
    write_table(table, f"memory://{tmp_path.name}/out.csv")
    with fsspec.open(f"memory://{tmp_path.name}/out.csv") as file:
        assert file.read() == WRITTEN.encode()


def test_a_place_that_cannot_be_written_is_refused_beforehand(table, tmp_path):
    for name, message in (("", "a folder"), ("out.docx", "no format"), ("in.csv/out.csv", "not a folder")):
        with pytest.raises(InputError, match=message):
            check_writable(tmp_path / name)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "feather", "jsonl", "xlsx"])
def test_a_file_is_not_whole_until_it_has_its_end_and_has_rested(table, tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    write_table(table, path)
    os.utime(path, (0, 0))
    assert is_whole(path, quiet_seconds=0)
    assert not is_whole(path, quiet_seconds=60)
    path.write_bytes(path.read_bytes()[:-4])
    assert not is_whole(path, quiet_seconds=0)
    assert is_whole(path, quiet_seconds=0, patience_seconds=0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists open files")
def test_a_file_is_not_whole_while_its_writer_pauses(table, tmp_path):
    with (tmp_path / "in.csv").open("a"):
        assert not is_whole(tmp_path / "in.csv", quiet_seconds=0, patience_seconds=0)
    with (tmp_path / "in.csv").open():
        assert is_whole(tmp_path / "in.csv", quiet_seconds=0)


def test_a_workbook_written_over_keeps_its_sheets_name(tmp_path):
    table = pd.DataFrame({"age": [31, 45], "ward": ["a", "b"]})
    table.to_excel(tmp_path / "book.xlsx", sheet_name="Patients", index=False)
    write_table(table.assign(age=[32, 46]), tmp_path / "book.xlsx")
    assert pd.read_excel(tmp_path / "book.xlsx", sheet_name="Patients", engine="calamine")["age"].tolist() == [32, 46]
