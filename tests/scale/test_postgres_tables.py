"""Tables and queries in a real PostgreSQL server."""

import datetime as dt
import os
import subprocess
import sys
import traceback
from decimal import Decimal
from unittest import mock

import pandas as pd
import pytest
import sqlalchemy

from dagan.tasks.runtime.files import InputFile, absolute
from dagan_core.scoring.errors import InputError
from dagan_core.synthetic.simulation import simulate_hospitals
from dagan_core.tables import columnar, read_chunks, read_table

pytestmark = pytest.mark.slow


@pytest.fixture
def database(postgres, tmp_path):
    """The server's URL as it travels: without its password."""
    with mock.patch.dict(os.environ):
        yield absolute(f"postgresql+psycopg://{postgres.address('postgres')}", tmp_path)


def test_each_type_keeps_its_value(postgres, database):
    postgres.query("postgres", "create type mood as enum ('calm')")
    expected = {
        "9007199254740993::int8": 2**53 + 1,
        "1.50::numeric": 1.5,
        "123456789012345678::numeric": 123456789012345678,
        "0.12345678901234567890": Decimal("0.12345678901234567890"),
        "12.5::money": 12.5,
        "true": True,
        "'007'::char(5)": "007",
        "'calm'::mood": "calm",
        "'{\"a\": 1}'::json": '{"a": 1}',
        f"'{'0' * 32}'::uuid": "00000000-0000-0000-0000-000000000000",
        "date '9999-12-31'": dt.date(9999, 12, 31),
        "timestamptz '1939-01-31 10:30+01'": dt.datetime(1939, 1, 31, 9, 30, tzinfo=dt.UTC),
        "interval '1 day 2 hours'": dt.timedelta(hours=26),
    }
    gaps = ["timestamp 'infinity'", "'NaN'::numeric", "null::int"]
    columns = ", ".join(f'{value} as "c {n}"' for n, value in enumerate([*expected, *gaps]))
    postgres.query("postgres", f'create table "Kinds" as select {columns}')
    postgres.query("postgres", 'insert into "Kinds" default values')
    first, second = read_table(InputFile.at(f"{database}#public.Kinds").location).astype(object).to_numpy().tolist()
    assert first[: len(expected)] == list(expected.values())
    assert pd.isna([*first[len(expected) :], *second]).all()


def test_a_long_query_comes_in_chunks_and_in_order(database, monkeypatch):
    monkeypatch.setattr(columnar, "_CHUNK_BYTES", 2**20)
    query = "SELECT n, repeat('x', 1000) AS text FROM generate_series(1, 40000) n ORDER BY n DESC -- newest first"
    chunks = [chunk["n"].tolist() for chunk in read_chunks(f"{database}#{query}")]
    assert len(chunks) > 1
    assert [n for chunk in chunks for n in chunk] == list(range(40_000, 0, -1))


def test_the_cache_notices_every_change_of_rows(postgres, database):
    postgres.query(
        "postgres", "create table t as select n, 0::float8 as x, n::numeric as y from generate_series(1, 2) n"
    )
    seen = [InputFile.at(f"{database}#t").identity]
    postgres.query("postgres", "update t set x = x where n = 1")
    assert InputFile.at(f"{database}#t").identity == seen[0]
    for change in (
        "update t set y = 3 - y",
        "update t set x = null where n = 1",
        "update t set y = -y",
        "insert into t select * from t",
        "alter table t rename x to z",
    ):
        postgres.query("postgres", change)
        seen.append(InputFile.at(f"{database}#t").identity)
    assert len(set(seen)) == len(seen)


def test_a_query_cannot_write(postgres, database):
    postgres.query("postgres", "create sequence counter")
    with pytest.raises(InputError, match="read-only"):
        read_table(f"{database}#select nextval('counter')")


def test_a_run_from_a_database_stores_and_prints_no_password(postgres, environment, tmp_path):
    hospitals, url = simulate_hospitals(300, seed=0), f"postgresql+psycopg://{postgres.address('postgres')}"
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    hospitals.source.to_sql("source", engine, index=False)
    rows = next(iter(hospitals.targets.values()))
    rows.to_sql("north", engine, index=False)
    (tmp_path / "inbox" / "south").mkdir(parents=True)
    rows.assign(day=rows.index % 3).to_parquet(tmp_path / "inbox" / "south" / "export", partition_cols=["day"])
    inputs = ["--source", f"{url}#source", "--target", f"north={url}#SELECT * FROM north", "--inbox", "inbox"]
    printed = b""
    for arguments in (
        ["run", *inputs, "--label", "heart_disease", "--effort", "fast"],
        ["predict", f"{url}#north", "--out", "scored.csv"],
    ):
        done = subprocess.run([sys.executable, "-m", "dagan.cli", *arguments], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        printed += done.stdout + done.stderr
    assert len(read_table(tmp_path / "scored.csv")) == len(rows)
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"/postgres#source" in stored
    assert b"south/export" in stored
    assert engine.url.password.encode() not in printed + stored


def test_no_refusal_shows_the_password(postgres, database):
    address = postgres.address("postgres")
    password = address.partition(":")[2].partition("@")[0]
    assert password not in database
    for location, cause in (
        (f"postgresql://{address}#absent", '"absent" does not exist'),
        (f"postgresql://{address}#select 1 / (n - 3) from generate_series(1, 5) n", "division by zero"),
        (f"postgresql://{address.replace('@', '-wrong@')}#t", "authentication failed"),
        (f"postgresql://{address.replace('@', '@[')}#t", "IPv6"),
    ):
        for use in (read_table, InputFile.at):
            with pytest.raises(InputError, match=cause) as refusal:
                use(location)
            assert password not in "".join(traceback.format_exception(refusal.value))
