import os
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from dagan.tasks.inbox.arrival import is_whole
from dagan.tasks.runtime.files import InputFile, absolute, batches_at, require_inbox, stamps_of
from dagan_core.scoring.errors import InputError
from dagan_core.tables import check_writable, files, read_chunks, read_table, sql
from dagan_core.tables.passwords import attach_password

ROWS = [[31, 70.5, "007"], [None, 80.0, None], [2**62 + 1, None, "50%"]]


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


@pytest.fixture(autouse=True)
def own_environment():
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture
def execute(tmp_path):
    with closing(sqlite3.connect(tmp_path / "the ward.db", isolation_level=None)) as connection:
        connection.execute('create table "Order" (age integer, kg real, code text)')
        connection.executemany('insert into "Order" values (?, ?, ?)', ROWS)
        yield connection.execute


@pytest.fixture
def database(execute, tmp_path):
    return absolute("sqlite:///the ward.db", tmp_path)


def test_a_table_or_a_query_is_read_with_nulls_as_gaps(database):
    assert cells(read_table(f"{database}#Order")) == cells(read_table(f"{database}#main.Order")) == ROWS
    query = "select kg / 2 as half from \"Order\" where code like '0%' or code = 'a@b:c#d'; "
    assert cells(read_table(f"{database}#{query}")) == [[35.25]]


def test_rows_come_in_chunks(database, monkeypatch):
    monkeypatch.setattr(sql, "_CHUNK_CELLS", 20)
    chunks = list(read_chunks(f"{database}#Order"))
    assert [cells(chunk) for chunk in chunks] == [ROWS[:2], ROWS[2:]]
    assert pd.concat(chunks).index.tolist() == [0, 1, 2]


def test_the_cache_notices_changed_rows_and_nothing_else(database, execute):
    location = f"{database}#Order"
    before = InputFile.at(location)
    assert (batches_at(location), stamps_of(location), is_whole(location)) == ([location], before.stamps, True)
    execute("create table other (n)")
    assert InputFile.at(location) == before
    execute("update \"Order\" set code = '008' where age = 31")
    assert InputFile.at(location).identity != before.identity
    with pytest.raises(InputError, match="rows changed"):
        before.confirm_unchanged()


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ("", "Add #TABLE"),
        ("#patients", "no such table: patients"),
        ('#select 1 as a, 2 as a from "Order"', '"a" more than once'),
        ('#select * from "Order" where 0', "no rows"),
        ('#with gone as (select 1) delete from "Order" returning *', "readonly"),
        ('#Order; drop table "Order"', "no such table"),
    ],
)
def test_a_bad_selection_is_refused_and_changes_nothing(database, selection, message):
    with pytest.raises(InputError, match=message):
        read_table(database + selection)
    assert cells(read_table(f"{database}#Order")) == ROWS


def test_a_mistyped_database_is_not_created(tmp_path):
    with pytest.raises(InputError, match=r"absent\.db#t: .*unable to open"):
        InputFile.at(f"sqlite:///{tmp_path}/absent.db#t")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("given", "public", "private"),
    [
        ("postgresql://ann:hush@db:5432/x#t", "postgresql://ann@db:5432/x#t", None),
        ("postgresql://ann:hush%40@db/x#t", "postgresql://ann@db/x#t", None),
        ("mysql://ann:h/u#s@h@db/x#t", "mysql://ann@db/x#t", "mysql://ann:h%2Fu%23s%40h@db/x#t"),
        ("mysql://ann@corp:hush@db/x#t", "mysql://ann@corp@db/x#t", None),
        ("postgresql://db/x?user=a@b&password=hush#t", "postgresql://db/x?user=a@b#t", None),
        ("postgresql://a:hush@db#SELECT 'c:d@e' /", "postgresql://a@db#SELECT 'c:d@e' /", None),
        ("postgresql://db:5432/x#select 'a@b'", "postgresql://db:5432/x#select 'a@b'", None),
        ("sftp://ann:hush@files/in/a@b.csv", "sftp://ann@files/in/a@b.csv", None),
        ("s3://bucket/10:30@a.csv", "s3://bucket/10:30@a.csv", None),
    ],
)
def test_a_location_travels_without_its_password(given, public, private):
    assert absolute(given, Path()) == absolute(public, Path()) == public
    assert attach_password(public) == (private or given)


def test_a_password_reaches_child_processes_and_no_other_server():
    public = absolute("postgresql://ann:hush@db/x#t", Path())
    code = f"from dagan_core.tables.passwords import attach_password; print(attach_password({public!r}))"
    assert "ann:hush@db" in subprocess.check_output([sys.executable, "-c", code], text=True)
    for other in ("postgresql://ann@other/x#t", "postgresql://ann@db/x?host=other#t", "postgresql://bo@db/x#t"):
        assert attach_password(other) == other


@pytest.mark.parametrize("use", [read_table, InputFile.at, check_writable])
@pytest.mark.parametrize("form", ["absent://ann:{}@db/x#t", "absent://ann:{}@db/x.csv", "sqlite://ann:{}@db:port/x#t"])
def test_no_refusal_shows_a_password(use, form):
    password = "hush"
    with pytest.raises(InputError) as refusal:
        use(form.format(password))
    assert password not in "".join(traceback.format_exception(refusal.value))


def test_a_mistyped_bucket_is_refused_and_an_absent_folder_is_an_empty_inbox(monkeypatch):
    def info(bucket):
        if bucket != "batches":
            raise FileNotFoundError(bucket)

    store = mock.Mock(info=info, isdir=lambda path: False)
    monkeypatch.setattr(files.fsspec, "url_to_fs", lambda url, **_: (store, url.removeprefix("s3://")))
    require_inbox("s3://batches/inbox")
    for use in (require_inbox, check_writable):
        with pytest.raises(InputError, match='no bucket "bathces"'):
            use("s3://bathces/a.csv")
