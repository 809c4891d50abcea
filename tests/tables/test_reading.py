import gzip
import zipfile

import fsspec
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from dagan_core.scoring.errors import InputError
from dagan_core.tables import TableSettings, delimited, infer_schema, list_batches, read_chunks, read_table, reading

CLEAN = "age,weight,zip,ward\n31,70.5,007,Süd\n45,,120,NA\n,1082.25,007,\n"
CELLS = [["31", "70.5", "007", "Süd"], ["45", None, "120", "NA"], [None, "1082.25", "007", None]]
TYPED = pd.DataFrame(CELLS, columns=["age", "weight", "zip", "ward"]).astype({"age": "Int64", "weight": float})


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


@pytest.fixture
def read(tmp_path):
    def read(content, name="batch.csv", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, TableSettings(**settings))

    return read


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


WRITERS = {
    "a.csv": lambda path: TYPED.to_csv(path, index=False),
    "a.CSV.gz": lambda path: TYPED.to_csv(path, index=False),
    "a.tsv": lambda path: TYPED.to_csv(path, index=False, sep="\t"),
    "a.parquet": lambda path: TYPED.set_axis([5, 3, 9]).to_parquet(path),
    "a.parquet.gzip": lambda path: TYPED.to_parquet(path, compression="gzip"),
    "a.feather": TYPED.to_feather,
    "a.jsonl": lambda path: TYPED.to_json(path, orient="records", lines=True),
    "a.jsonl.gz": lambda path: TYPED.to_json(path, orient="records", lines=True),
    "a.json": lambda path: TYPED.to_json(path, orient="records", indent=2),
    "a.xlsx": lambda path: TYPED.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, name):
    WRITERS[name](tmp_path / name)
    table, schema = read_table(tmp_path / name), infer_schema(TYPED)
    assert infer_schema(table) == schema
    assert cells(schema.coerce(table)) == cells(TYPED)


def test_a_folder_is_its_tables_and_nothing_else(tmp_path):
    for name, write in WRITERS.items():
        write(tmp_path / name)
    for name in ("~$a.xlsx", ".DS_Store", "b.csv.tmp", "b.csv.part", "_SUCCESS", ".b.csv", "README.txt"):
        (tmp_path / name).write_bytes(b"\xff")
    assert list_batches(tmp_path) == [str(tmp_path / name) for name in sorted(WRITERS)]
    assert cells(infer_schema(TYPED).coerce(read_table(tmp_path))) == cells(TYPED) * len(WRITERS)


def test_the_files_of_a_folder_are_matched_by_header(tmp_path):
    (tmp_path / "1.csv").write_text("age,ward\n1,a\n")
    (tmp_path / "2.jsonl").write_text('{"WARD": "b", "Age ": "2"}\n{"WARD": "c", "note": "x"}\n')
    expected = [["1", "a", None], ["2", "b", None], [None, "c", "x"]]
    assert cells(read_table(tmp_path)) == expected
    assert [chunk.columns.tolist() for chunk in read_chunks(tmp_path)] == [["age", "ward", "note"]] * 2
    assert cells(pd.concat(read_chunks(tmp_path))) == expected
    (tmp_path / "3.csv").write_text("price,shop\n1,a\n")
    with pytest.raises(InputError, match=r"3\.csv: this looks like another table"):
        read_table(tmp_path)


SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
AS_PEOPLE_SAVE_IT = {
    "semicolons and decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1082", "1.082"),
    "semicolons and decimal points": CLEAN.replace(",", ";"),
    "tabs and decimal commas": SEMICOLONS.replace(";", "\t"),
    "quoted decimal commas": CLEAN.replace("70.5", '"70,5"').replace("1082.25", '"1082,25"'),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Patients\n" + CLEAN,
    "title with a comma": "Patients, March 2024\n\n" + CLEAN,
    "padded title": "Patients,,,\nExported,2024-03-01,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "comments": "# by site, ward, age and weight, in kg\n" + CLEAN + "# end\n",
    "blank lines": CLEAN.replace("\n", "\n\n  \n"),
    "empty rows at the end": CLEAN + ",,,\n,,,\n",
    "trailing empty columns": CLEAN.replace("\n", ",,\n"),
    "trailing separators in the data": CLEAN.replace("\n", ",\n").replace("ward,", "ward"),
    "empty last fields left out": "age,weight,zip,ward\n31,70.5,007,Süd\n45,,120,NA\n,1082.25,007\n",
    "spaces after separators": CLEAN.replace(",", ", ").replace("Süd", '"Süd"'),
    "spaces in the data only": CLEAN.replace(",", ", ").replace(", ", ",", 3).replace("Süd", '"Süd"'),
    "totals": CLEAN + "76,1152.75,,Total\n",
    "all at once": "\ufeffPatients, 2024;;;;\r\n;;;;\r\n" + SEMICOLONS.replace("\n", ";\r\n;;;;\r\n"),
}


@pytest.mark.parametrize("name", AS_PEOPLE_SAVE_IT)
def test_a_file_as_people_save_it_is_the_clean_file(read, name):
    table = read(AS_PEOPLE_SAVE_IT[name])
    assert (table.columns.tolist(), cells(table)) == (["age", "weight", "zip", "ward"], CELLS)


@pytest.mark.parametrize(
    ("content", "header", "rows"),
    [
        ("a,b\n1,2\n,\n3,4\n,\n", ["a", "b"], [["1", "2"], [None, None], ["3", "4"], [None, None]]),
        ("a,b\n,\n,\n", ["a", "b"], [[None, None], [None, None]]),
        ('a\n1\n""\n2\n', ["a"], [["1"], [None], ["2"]]),
        ("note\nx; y, z\np\nq\n", ["note"], [["x; y, z"], ["p"], ["q"]]),
        (",a\n0,x\n1,y\n", ["Unnamed: 0", "a"], [["0", "x"], ["1", "y"]]),
        ("0,1,2\n5,6,7\n", ["0", "1", "2"], [["5", "6", "7"]]),
        ("a,b\nx;y;z,1\np;q;r,2\n", ["a", "b"], [["x;y;z", "1"], ["p;q;r", "2"]]),
        ("kg, net;cm, net\n1,5;2,5\n", ["kg, net", "cm, net"], [["1.5", "2.5"]]),
        ("a;b\n1,5;x, y\n1.200;1,2,3\n", ["a", "b"], [["1.5", "x, y"], ["1200", "1,2,3"]]),
        ("a;b\n1,5;01.02.2024\n", ["a", "b"], [["1.5", "01.02.2024"]]),
        ('a,b\n x ,5" pipe\n=1+1,"l\n""m"""\n', ["a", "b"], [[" x ", '5" pipe'], ["=1+1", 'l\n"m"']]),
        ("a,b\nsum,1\nmean,1\nTotal,0\n", ["a", "b"], [["sum", "1"], ["mean", "1"], ["Total", "0"]]),
    ],
)
def test_data_that_resembles_layout_is_kept(read, content, header, rows):
    table = read(content)
    assert (table.columns.tolist(), cells(table)) == (header, rows)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_the_setting(read, encoding):
    with pytest.raises(InputError, match=r"batch\.csv: its bytes are not UTF-8.*setting encoding"):
        read(CLEAN.encode(encoding))
    assert cells(read(CLEAN.encode(encoding), encoding=encoding)) == CELLS


def test_settings_decide_what_a_file_leaves_open(read):
    with pytest.raises(InputError, match=r'"b" holds "1\.234".*setting decimal'):
        read("a;b\nx;1.234\n")
    assert cells(read("a;b\nx;1.234\n", decimal=",")) == [["x", "1234"]]
    assert cells(read("a;b\nx;1.234\n", decimal=".")) == [["x", "1.234"]]
    assert read("x,y\na,b\n1,2\n", header_row=2).columns.tolist() == ["a", "b"]
    assert read("a;b,c\n1;2,3\n", separator=",").columns.tolist() == ["a;b", "c"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "a,b,a\n1,2,3\n", '"a" more than once, as columns 1 and 3'),
        ("a.csv", "a,b\n1,2\n3,4,5\n6,7\n", 'line 3 has too many fields: "5"'),
        ("a.csv", "a,b\n1,2,3\n4,5,6\n", "line 2 has too many fields"),
        ("a.csv", "a,b,c\nx,y,z\np,q,r,s\n", "line 3 has too many fields"),
        ("a.csv", 'a,b\n1,2\n3,"x\n5,6\n', "line 3 opens a quote"),
        ("a.csv", 'a,b\n"1,2\n3,4\n', "line 2 opens a quote"),
        ("a.csv", "a,b,c\n1,2,3\n4,5", "line 3 has 2 of 3 fields"),
        ("a.csv", "a,b,c\n1,2,3\n\nSource: us\nPage 1\n", "line 4 has 1 of 3 fields"),
        ("a.csv", "", "empty"),
        ("a.csv", "\n\n", "empty"),
        ("a.csv", "a,b\n", "no rows"),
        ("a.csv", "a,b\n1,2\n".encode("utf-16-le"), "setting encoding"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut off"),
        ("a.parquet", TYPED.to_parquet()[:-20], "Parquet file is cut off"),
        ("a.parquet", TYPED[:0].to_parquet(), "no rows"),
        ("a.feather", b"ARROW1\0\0 and no more", "Feather file is cut off"),
        ("a.xlsx", b"PK\3\4 and no more", "not a whole workbook"),
        ("a.jsonl", '{"a": 1}\n{"a": ', "line 2 is not whole JSON"),
        ("a.json", TYPED.to_json(), "holds one row"),
        ("a.jsonl", '{"a": 1}\n[1]\n', "line 2 .* Expected an object"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_broken_file_is_refused_with_its_name_and_the_place(read, tmp_path, name, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(content, name)
    assert str(refusal.value).startswith(f"{tmp_path / name}: ")


def test_a_missing_file_and_an_empty_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.csv: there is no such file"):
        read_table(tmp_path / "a.csv")
    with pytest.raises(InputError, match="holds no table"):
        read_table(tmp_path)


@pytest.mark.parametrize("size", [1, 7, 50])
def test_chunks_are_the_table_wherever_a_block_ends(read, tmp_path, monkeypatch, size):
    content = "a,b\r\n" + '1,"x\r\ny,""z""\r\n"\r\n"p\nq",2\r\n,\r\n3,5" nail\r\n' * 5
    whole = read(content)
    assert cells(whole) == [["1", 'x\r\ny,"z"\r\n'], ["p\nq", "2"], [None, None], ["3", '5" nail']] * 5
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", size)
    chunks = list(read_chunks(tmp_path / "batch.csv", TableSettings(separator=",")))
    assert len(chunks) > 2
    pd.testing.assert_frame_equal(pd.concat(chunks), whole)
    with pytest.raises(InputError, match="line 37 has too many"):
        read(content + "1,2,3\n", separator=",")


def test_a_workbook_gives_its_table_past_covers_titles_and_margins(tmp_path):
    table = [[None, *row] for row in [TYPED.columns, *cells(TYPED)]]
    path = workbook(
        tmp_path / "a.xlsx", cover=[["Notes"], ["none"]], data=[["Patients"], [], *table[:2], [], *table[2:]]
    )
    pd.testing.assert_frame_equal(read_table(path), TYPED)


def test_a_workbook_of_several_tables_needs_the_sheet(tmp_path):
    path = workbook(tmp_path / "a.xlsx", jan=[["a", "b"], [1, 2]], feb=[["a", "b"], [3, "n/a"], ["x", 4.5]])
    with pytest.raises(InputError, match='several tables: "jan", "feb"'):
        read_table(path)
    assert cells(read_table(path, TableSettings(sheet="feb"))) == [[3, "n/a"], ["x", 4.5]]


def test_decimal_commas_typed_into_a_workbook_are_read(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[["a", "b"], ["4,219", "1.200"], ["0,5", "1.082,25"]])
    assert cells(read_table(path)) == [["4.219", "1200"], ["0.5", "1082.25"]]


def test_large_integers_beside_gaps_keep_their_digits(tmp_path):
    pyarrow.parquet.write_table(pa.table({"n": [2**62 + 1, None]}), tmp_path / "a.parquet")
    assert cells(read_table(tmp_path / "a.parquet")) == [[2**62 + 1], [None]]


def test_a_url_is_read_like_a_path(tmp_path):
    folder = f"memory://{tmp_path.name}"
    with fsspec.open(f"{folder}/a.csv", "wb") as file:
        file.write(CLEAN.encode())
    assert list_batches(folder) == [f"{folder}/a.csv"]
    assert cells(read_table(folder)) == CELLS


@pytest.mark.parametrize("separator", ",;\t")
def test_the_separator_of_very_long_lines_is_found(read, separator):
    wide = [[f"c{n}" for n in range(300)], *[[f"{n}.25{'0' * 70}" for n in range(300)]] * 3]
    wordy = [["id", "text", "grade"], *[["1", '"' + "so, it goes; on " * 3_000 + '"', "a"]] * 3]
    for rows in (wide, wordy):
        assert read("".join(separator.join(row) + "\n" for row in rows)).shape == (3, len(rows[0]))


def test_a_cell_padded_with_nul_is_read(read):
    assert cells(read("age,ward\n31,north\0\n45,south\n")) == [["31", "north\0"], ["45", "south"]]


def test_a_list_of_objects_is_read_under_either_json_suffix(read):
    assert cells(read('[{"a": 1},\n{"a": 2}]', "a.jsonl")) == cells(read('{"a": 1}\n{"a": 2}', "a.json")) == [[1], [2]]


def test_a_local_name_is_never_a_pattern(read):
    assert cells(read(CLEAN, "a [1]::*.csv")) == CELLS


def test_past_a_limit_a_file_is_refused(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="10,001 columns, and the limit is 10,000"):
        read(",".join(f"c{n}" for n in range(10_001)) + "\n1\n")
    for before in (0, 300):
        with pytest.raises(InputError, match="longer than the limit of 1,000,000 characters"):
            read("a,b\n" + "1,2\n" * before + "1," + "x" * 1_000_001 + "\n")
    for name in ("a.csv", "a.jsonl"):
        with pytest.raises(InputError, match="a line is longer"):
            read("a" * 25_000_000, name)
    with pytest.raises(InputError, match="unpacks to over 300 times"):
        read(gzip.compress(b"a,b\n1,2\n") + gzip.compress(b"\n" * 2**23) * 100, "a.csv.gz")
    with zipfile.ZipFile(tmp_path / "far.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", '<dimension ref="A1:XFD1048576"/>')
    with pytest.raises(InputError, match="reaches cell XFD1048576"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(reading, "MAX_TABLE_BYTES", 90)
    for content, name in ((CLEAN, "a.csv"), (TYPED.to_parquet(), "a.parquet")):
        with pytest.raises(InputError, match="GiB in memory"):
            read(content, name)


@pytest.mark.parametrize("separator", ";\t|")
def test_a_comma_in_a_title_does_not_become_the_separator(read, separator):
    body = f'name{separator}note\nAnn{separator}tall, fair\nBo{separator}"short"\n'
    assert cells(read("Export, March 2024\n\n" + body)) == [["Ann", "tall, fair"], ["Bo", "short"]]
