"""No record is lost or invented: each layout is read rightly, or refused by its cause with a setting that reads it."""

import bz2
import io
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

from dagan_core.scoring.errors import InputError
from dagan_core.tables import TableSettings, read_chunks, read_table

RECORDS = [[str(30 + n), f"{100 + 7.25 * n:g}", "AB"[n % 2]] for n in range(8)]
NAMES = ["age", "cost", "ward"]


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def write_sheets(path, **sheets):
    def typed(cell):
        return float(cell) if cell.replace(".", "", 1).isdigit() else cell or None

    with pd.ExcelWriter(path) as book:
        for name, rows in sheets.items():
            frame = pd.DataFrame([[typed(cell) for cell in row] for row in rows], dtype=object)
            frame.to_excel(book, sheet_name=name, header=False, index=False)
    return path


@pytest.fixture(params=["csv", "xlsx"])
def read(request, tmp_path):
    """Reads rows of text from a file of either kind, and gives the names and the cells, as text again."""

    def read(rows, **settings):
        path = tmp_path / f"table.{request.param}"
        if request.param == "csv":
            pd.DataFrame(rows).to_csv(path, header=False, index=False)
        else:
            write_sheets(path, table=rows)
        table = read_table(path, TableSettings(**settings))
        return table.columns.tolist(), [[text(cell) for cell in row] for row in cells(table)]

    return read


def text(cell):
    return "" if cell is None else str(cell).removesuffix(".0")


def as_text(rows):
    return [[text(cell) for cell in row] for row in rows]


@pytest.mark.parametrize(
    "rows",
    [
        RECORDS,
        [["5.1", "?", "1.4", "small"], *[["4.9", "3.2", f"1.{n}", "large"] for n in range(1, 6)]],
        [["7", "", ""], *RECORDS],
        [["p", "x", "s"], ["e", "x", "y"], ["p", "b", "s"], ["e", "b", "s"], ["p", "x", "y"]],
        [[f"2024-01-0{n}", "AB"[n % 2]] for n in range(1, 6)],
    ],
    ids=["mixed", "a gap", "nearly empty", "categories", "dates"],
)
def test_without_a_header_the_first_record_is_not_lost(read, rows):
    with pytest.raises(InputError, match=r'no header.*header = "absent"'):
        read(rows)
    assert read(rows, header="absent") == ([f"column_{n + 1}" for n in range(len(rows[0]))], as_text(rows))


def test_without_a_header_a_title_must_be_told_from_a_record(read):
    rows = [["Patients", "", ""], *RECORDS]
    with pytest.raises(InputError, match="title or a record"):
        read(rows, header="absent")
    assert read(rows, header="absent", header_row=2)[1] == RECORDS
    with pytest.raises(InputError, match="rows"):
        read([*rows, ["", "", ""]], header="absent", header_row=10)


def test_a_header_is_not_made_a_record(read):
    with pytest.raises(InputError, match="looks like a header"):
        read([NAMES, *RECORDS], header="absent")
    assert read(RECORDS, header="present") == (as_text(RECORDS)[0], as_text(RECORDS[1:]))


@pytest.mark.parametrize(
    "rows",
    [
        [["0", "1", "2"], *[["1", "0", "2"], ["2", "1", "1"]] * 3],
        [["country", "2019", "2020"], *[[f"c{n}", f"{3000 * n}", f"{2500 * n}"] for n in range(6)]],
        [["400.5", "420.1", "423.7"], *[[f"0.{n}", f"0.{n}1", f"0.{n}2"] for n in range(1, 6)]],
        [["fever", "cough"], ["fever", ""], ["fever", "cough"], ["", "cough"], ["fever", "cough"]],
        [NAMES, ["unknown", "", "A"], *RECORDS],
        [NAMES, ["NA", "?", ""], *RECORDS],
        [NAMES, ["-", "-", ""], *RECORDS, ["-", "5", "A"]],
        [NAMES, ["<18", "1e-05", "C"], *RECORDS],
        [NAMES, *RECORDS, ["41", "", ""], ["NA", "", ""], ["", "", "C"]],
        [
            ["title", "colour", "size"],
            ["red hat", "red", "S"],
            ["an old blue coat", "blue", "M"],
            ["Printed top", "", ""],
        ],
    ],
    ids=[
        "counted",
        "years",
        "wavelengths",
        "ticks",
        "stray word",
        "markers",
        "dashes",
        "limits",
        "sparse end",
        "text end",
    ],
)
def test_an_unusual_but_clean_table_is_read_whole(read, rows):
    assert read(rows) == (rows[0], as_text(rows[1:]))


@pytest.mark.parametrize(
    "units", [["-", "$", ""], ["-", "-", ""], ["years", "(EUR)", "code"], ["Alter", "Kosten", "Station"]]
)
def test_a_row_of_units_is_not_a_record(read, units):
    with pytest.raises(InputError, match=r"looks like units.*second_row"):
        read([NAMES, units, *RECORDS])
    assert read([NAMES, units, *RECORDS], second_row="units") == (NAMES, as_text(RECORDS))
    assert read([NAMES, units, *RECORDS], second_row="record") == (NAMES, as_text([units, *RECORDS]))


def test_a_third_header_row_is_no_record_either(read):
    rows = [NAMES, ["", "", ""], ["years", "$", ""], ["integer", "float", "string"], *RECORDS]
    with pytest.raises(InputError, match="looks like units"):
        read(rows)
    assert read(rows, second_row="units") == (NAMES, RECORDS)


@pytest.mark.parametrize("second_row", ["units", "names"])
def test_a_setting_for_another_file_costs_this_one_no_record(read, second_row):
    assert read([NAMES, *RECORDS], second_row=second_row, notes="skip") == (NAMES, as_text(RECORDS))


def test_a_header_of_two_rows_is_joined(read):
    body = [[str(n), "1.5", "0.5", "2.5", "0.25"] for n in range(1, 6)]
    rows = [["id", "pulse", "", "weight", ""], ["", "mean", "sd", "mean", "sd"], *body]
    with pytest.raises(InputError, match="second row of names"):
        read(rows)
    assert read(rows, second_row="names") == (["id", "pulse mean", "pulse sd", "weight mean", "weight sd"], body)


@pytest.mark.parametrize(
    "notes",
    [
        [["Source: the ward's register", "", ""]],
        [["", "", ""], ["Figures are provisional", "", ""], ["Ask the ward", "", ""]],
        [["Exported", "2024-03-01", ""]],
        [["Total", "1003", ""], ["", "", ""], ["* rounded", "", ""]],
    ],
)
def test_notes_under_the_table_are_not_records(read, notes):
    with pytest.raises(InputError, match=r"note under the table.*setting notes"):
        read([NAMES, *RECORDS, *notes])
    assert read([NAMES, *RECORDS, *notes], notes="skip") == (NAMES, as_text(RECORDS))
    assert as_text(notes)[-1] in read([NAMES, *RECORDS, *notes], notes="records")[1]


def test_notes_without_separators_are_skipped_too(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c\n1,2,3\n4,5,6\n\nSource: us\nPage 1")
    assert cells(read_table(tmp_path / "a.csv", TableSettings(notes="skip"))) == [["1", "2", "3"], ["4", "5", "6"]]


def test_the_header_of_a_second_file_that_was_appended_is_no_record(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,x\n2,b\n" * 2)
    assert cells(read_table(tmp_path / "a.csv")) == [["1", "x"], ["2", "b"]] * 2


def test_columns_separated_by_spaces_are_split(tmp_path):
    (tmp_path / "a.data").write_text('mcg   gvh   site\n 0.49  0.29  cp \n 0.07  NA  "inner membrane"\n10.5 0.4 im\n')
    assert cells(read_table(tmp_path / "a.data")) == [
        ["0.49", "0.29", "cp"],
        ["0.07", "NA", "inner membrane"],
        ["10.5", "0.4", "im"],
    ]
    (tmp_path / "a.data").write_text("a b c\n1 2 3\n4   6\n7 8 9\n1 2 3\n")
    with pytest.raises(InputError, match="line 3 has 2 of 3 fields, and between spaces"):
        read_table(tmp_path / "a.data")


@pytest.mark.parametrize("content", ["full name\nAnn Lee\nBo Ray\n", "when\n2024-01-31 10:30\n2024-02-01 11:00\n"])
def test_spaces_within_one_column_do_not_split_it(tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    assert read_table(tmp_path / "a.csv").shape == (2, 1)


def test_a_small_sheet_of_the_same_table_is_not_dropped(tmp_path):
    path = write_sheets(tmp_path / "a.xlsx", north=[NAMES[::-1], RECORDS[0][::-1]], south=[NAMES, *RECORDS * 5])
    with pytest.raises(InputError, match='several tables: "north", "south"'):
        read_table(path)
    table = pd.concat(read_chunks(path, TableSettings(sheet="*")))
    assert as_text(cells(table[NAMES])) == as_text([RECORDS[0], *RECORDS * 5])


def test_a_codebook_is_passed_over_by_name(tmp_path, caplog):
    codebook = [["variable", "meaning"], *[[name, f"the {name}"] for name in NAMES]]
    assert len(read_table(write_sheets(tmp_path / "a.xlsx", codes=codebook, data=[NAMES, *RECORDS * 5]))) == 40
    assert 'sheet "codes" is passed over' in caplog.text


def test_a_folder_drops_no_table_in_silence(tmp_path, caplog):
    for name in ("a.csv", "older/b.csv", "_archive/c.csv", "a.csv.1", "pictures/d.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"n,file\n1,{name}\n")
    with pytest.raises(InputError, match=r'subfolder "older" holds tables.*setting subfolders'):
        read_table(tmp_path)
    assert read_table(tmp_path, TableSettings(subfolders=True))["file"].tolist() == ["a.csv", "older/b.csv"]
    assert "a.csv.1 is passed over" in caplog.text
    (tmp_path / "e.csv.bz2").write_bytes(bz2.compress(b"n,file\n1,e\n"))
    with pytest.raises(InputError, match=r"e\.csv\.bz2: this is compressed by bzip2"):
        read_table(tmp_path, TableSettings(subfolders=True))


def zipped():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.csv"), "a,b\n1,2\n")
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "word"),
    [
        ("a.arff", b"@relation t\n@attribute a numeric\n@data\n1\n", "ARFF"),
        ("a.txt", b"% about\n%\n\n@RELATION t\n@attribute a numeric\n@data\n1\n", "ARFF"),
        ("a.csv", zipped(), "ZIP"),
        ("a.csv", b"<!DOCTYPE html>\n<p>Log in, please</p>\n<p>a, b</p>", "HTML"),
        ("a.bin", pickle.dumps([1]), "pickle"),
        ("a.db", b"SQLite format 3\0" + bytes(50), "sqlite:///"),
        ("a.dta", b"<stata_dta> and no more", "Stata"),
        ("a.sav", b"$FL2 and no more", "SPSS"),
        ("a.sas7bdat", bytes(500), "SAS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_its_formats_name(tmp_path, name, content, word):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=word):
        read_table(tmp_path / name)


@pytest.mark.parametrize("seed", range(20))
def test_a_clean_table_is_read_whole_wherever_its_gaps_fall(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows, makers = (
        random.integers(2, 30),
        [
            lambda: f"{random.normal():.3g}",
            lambda: str(random.integers(2000)),
            lambda: random.choice(["yes", "no", "not known"]),
            lambda: " ".join(random.choice(["red", "hat", "source", "note"], random.integers(2, 5))),
        ],
    )
    frame = pd.DataFrame(
        {f"c{n}": [makers[kind]() for _ in range(rows)] for n, kind in enumerate(random.integers(4, size=4))}
    )
    frame = frame.mask(random.random(frame.shape) < 0.5).dropna(how="all").reset_index(drop=True)
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert cells(read_table(tmp_path / "a.csv")) == cells(frame)
