"""Tables as other programs keep them: partitioned folders, Delta tables, and Stata, SPSS and SAS files."""

import datetime as dt
import os
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from dagan.tasks.inbox import arrival
from dagan.tasks.runtime import files
from dagan.tasks.runtime.files import InputFile, batches_at, stamped_batches
from dagan_core.scoring.errors import InputError
from dagan_core.tables import read_chunks, read_table


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def write_part(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, use_deprecated_int96_timestamps=True, store_schema=False)


@pytest.fixture
def hive(tmp_path):
    folder = tmp_path / "visits"
    write_part(folder / "month=10/zip=007/part-00000-a.snappy.parquet", n=[3])
    write_part(folder / "month=9/zip=120/000000_0", n=[1, 2])
    write_part(folder / "month=9/zip=120/part-00001-a.snappy.parquet", n=pa.array([], pa.int64()))
    write_part(folder / "month=__HIVE_DEFAULT_PARTITION__/zip=a%2Fb/part-00000-a.snappy.parquet", n=[4], late=["x"])
    for name in ("_SUCCESS", "month=9/zip=120/.000000_0.crc", "month=9/zip=120/000001_0"):
        (folder / name).touch()
    return folder


def test_a_partitioned_folder_is_one_table_with_its_partition_columns(hive):
    expected = [[1, 9, "120", None], [2, 9, "120", None], [3, 10, "007", None], [4, None, "a/b", "x"]]
    for table in (read_table(hive), pd.concat(read_chunks(hive))):
        assert (table.columns.tolist(), cells(table)) == (["n", "month", "zip", "late"], expected)


def test_files_beside_partitions_and_partitions_of_text_are_read(tmp_path):
    (tmp_path / "site=a").mkdir()
    (tmp_path / "site=a" / "part-00000.csv").write_text("n,x\n2,b\n")
    (tmp_path / "site=a" / "part-00001.csv").write_text("n,x\n")
    (tmp_path / "first.csv").write_text("n,x\n1,a\n")
    assert cells(read_table(tmp_path)) == [["1", "a", None], ["2", "b", "a"]]


def test_a_damaged_part_and_a_stray_subfolder_are_refused_by_name(hive):
    write_part(hive / "backup/part-00000.parquet", n=[9])
    with pytest.raises(InputError, match='subfolder "backup"'):
        read_table(hive)
    (hive / "backup").rename(hive / "month=11")
    (hive / "month=11/part-00000.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(InputError, match=r"month=11/part-00000\.parquet: this Parquet file is cut off"):
        read_table(hive)


def test_old_timestamps_keep_their_far_values(tmp_path):
    moments = [dt.datetime(9999, 12, 31), dt.datetime(1600, 1, 1, 10, 30)]
    write_part(tmp_path / "part-00000.parquet", until=moments)
    assert read_table(tmp_path)["until"].tolist() == moments


def test_a_value_that_python_cannot_hold_is_refused_by_column(tmp_path):
    far = pa.StructArray.from_arrays([pa.array([2 * 10**18], pa.timestamp("us"))], ["min"])
    pq.write_table(pa.table({"stats": far}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match=r'column "stats".*years 1 to 9999'):
        read_table(tmp_path / "a.parquet")


def test_a_partitioned_folder_is_one_batch_whose_partitions_are_content(hive, tmp_path):
    (tmp_path / "z.csv").write_text("n\n1\n")
    assert batches_at(str(hive)) == [str(hive)]
    listed, before = stamped_batches(str(tmp_path)), InputFile.at(str(hive))
    assert list(listed) == [str(hive), str(tmp_path / "z.csv")]
    assert before.stamps == (listed[str(hive)],)
    moved = hive.rename(tmp_path / "moved")
    assert InputFile.at(str(moved)).identity == before.identity
    moved.rename(hive)
    (hive / "month=10").rename(hive / "month=12")
    assert InputFile.at(str(hive)).identity != before.identity
    with pytest.raises(InputError, match="changed while"):
        before.confirm_unchanged()


def test_a_folder_is_not_whole_while_its_job_runs(hive):
    assert arrival.is_whole(hive, quiet_seconds=0)
    assert not arrival.is_whole(hive, quiet_seconds=60)
    finished = InputFile.at(str(hive))
    (hive / "_temporary").mkdir()
    assert not arrival.is_whole(hive, quiet_seconds=0)
    assert InputFile.at(str(hive)).identity != finished.identity
    with pytest.raises(InputError, match="still being written"):
        read_table(hive)


def test_without_change_times_a_copy_that_keeps_size_and_time_is_noticed(tmp_path, monkeypatch):
    now = [0.0]
    for module in (files, arrival):
        monkeypatch.setattr(module, "HAS_CHANGE_TIME", False)
    monkeypatch.setattr(arrival.time, "monotonic", lambda: now[0])
    path, stamps = tmp_path / "a.csv", set()
    for content in ("n\n1\n", "n\n2\n"):
        path.write_text(content)
        os.utime(path, (5, 5))
        stamps.add(files.stamp_of(str(path)))
        assert not arrival.is_whole(path, quiet_seconds=60)
        now[0] += 61
        assert arrival.is_whole(path, quiet_seconds=60)
    assert len(stamps) == 2


@pytest.mark.parametrize("features", [{}, {"delta.enableDeletionVectors": "true"}])
def test_a_delta_table_is_what_its_log_says(tmp_path, features):
    deltalake, sites = pytest.importorskip("deltalake"), ["a b/5%", None]
    for rows, mode in (([0, 0], "error"), ([1, 2], "overwrite"), ([3, 4], "append"), ([5, 6], "append")):
        table = pa.table({"n": rows, "site": sites})
        deltalake.write_deltalake(tmp_path, table, mode=mode, partition_by=["site"], configuration=features)
    before = InputFile.at(str(tmp_path))
    deltalake.DeltaTable(tmp_path).delete("n = 2")
    table = read_table(tmp_path)
    assert sorted(cells(table)) == [[n, sites[1 - n % 2]] for n in (1, 3, 4, 5, 6)]
    assert batches_at(str(tmp_path)) == [str(tmp_path)]
    assert InputFile.at(str(tmp_path)).identity != before.identity


def test_a_delta_tables_newest_rows_come_last(tmp_path):
    deltalake = pytest.importorskip("deltalake")
    for n in range(4):
        deltalake.write_deltalake(tmp_path, pa.table({"n": [2 * n, 2 * n + 1]}), mode="append")
    assert read_table(tmp_path)["n"].tolist() == list(range(8))


def test_an_absent_extra_is_named(tmp_path, monkeypatch):
    (tmp_path / "_delta_log").mkdir()
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"pip install 'dagan\[delta\]'"):
        read_table(tmp_path)


SURVEY = pd.DataFrame({"age": [31.0, np.nan, 45.0], "kg": [70.5, 80.0, np.nan], "ward": ["a", "", "b"]})
WRITERS = {"a.dta": pyreadstat.write_dta, "a.sav": pyreadstat.write_sav, "a.xpt": pyreadstat.write_xport}


@pytest.mark.parametrize("name", WRITERS)
def test_a_statistical_file_gives_its_table(tmp_path, name):
    WRITERS[name](SURVEY.assign(day=dt.date(1939, 1, 31)), tmp_path / name)
    table = read_table(tmp_path)
    assert cells(table[list(SURVEY)]) == [[31, 70.5, "a"], [None, 80, None], [45, None, "b"]]
    assert set(table["day"]) == {dt.date(1939, 1, 31)}


def test_their_own_missing_values_are_gaps_and_codes_get_their_labels(tmp_path):
    labels = {"sex": {1: "male", 2: "female"}, "pain": {0: "none", 10: "worst"}}
    answers = pd.DataFrame({"sex": [1, 2, 9], "pain": [0, 5, -99]})
    missing = {"sex": [9], "pain": [{"lo": -99, "hi": -1}]}
    pyreadstat.write_sav(answers, tmp_path / "a.sav", variable_value_labels=labels, missing_ranges=missing)
    answers = pd.DataFrame({"sex": [1, 2, "a"], "pain": [0, 5, "b"]})
    missing = {"sex": ["a"], "pain": ["b"]}
    pyreadstat.write_dta(answers, tmp_path / "a.dta", variable_value_labels=labels, missing_user_values=missing)
    for name in ("a.sav", "a.dta"):
        assert cells(read_table(tmp_path / name)) == [["male", 0], ["female", 5], [None, None]]
