import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dagan.tasks.cache.eviction import clean, using_cache
from dagan.tasks.cache.store import UNFINISHED, USED, Store
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.runtime.digests import digest_of

SIZE = 100_000


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """A home whose cache has room for two entries."""
    (tmp_path / "dagan.toml").write_text(f"[operations]\ncache_gb = {2.5 * SIZE / 1e9}")
    monkeypatch.setenv("DAGAN_CONFIG", str(tmp_path / "dagan.toml"))
    monkeypatch.setenv("DAGAN_HOME", str(tmp_path / "home"))
    return Workspace.open()


def current_store():
    return Store(Workspace.open().store_url)


def add(name, days_ago=0):
    store, key = current_store(), digest_of(name)
    store.write("stage", key, lambda folder: (folder / "rows").write_bytes(bytes(SIZE)) and None)
    if days_ago:
        os.utime(Path(store.locate("stage", key), USED), (time.time() - 86_400 * days_ago,) * 2)


def held(names):
    return "".join(name for name in names if Path(current_store().locate("stage", digest_of(name))).exists())


def test_the_bound_removes_what_was_used_longest_ago(workspace):
    for days_ago, name in enumerate("abcd", 1):
        add(name, days_ago)
    with using_cache(workspace):
        assert current_store().check("stage", digest_of("d"))
    assert held("abcd") == "ad"


def test_the_bound_spares_all_that_the_last_run_used(workspace):
    add("a", days_ago=1)
    with using_cache(workspace):
        for name in "bcde":
            add(name)
    assert held("abcde") == "bcde"


def test_the_bound_waits_for_the_last_of_two_runs(workspace):
    for days_ago, name in enumerate("abc", 1):
        add(name, days_ago)
    with using_cache(workspace):
        with using_cache(workspace):
            pass
        assert held("abc") == "abc"
    assert held("abc") == "ab"


def test_cleaning_waits_for_a_run_and_lets_its_flow_start(workspace):
    add("a", days_ago=1)
    with ThreadPoolExecutor() as threads:
        with using_cache(workspace):
            cleaning = threads.submit(clean, workspace)
            time.sleep(0.5)
            with using_cache(workspace):
                assert held("a") == "a"
            assert not cleaning.done()
        assert cleaning.result(timeout=30).removed == 1
    assert held("a") == ""


def test_cleaning_can_keep_the_newest_and_always_removes_leftovers(workspace):
    add("a", days_ago=1)
    add("b", days_ago=2)
    (workspace.home.folder("cache", "stage", f"{UNFINISHED}1", digest_of("c")) / "rows").write_bytes(bytes(10))
    workspace.home.folder("cache", "stage", f"{UNFINISHED}2", digest_of("d"))
    cleaned = clean(workspace, keep_bytes=1.5 * SIZE)
    assert [path.name for path in (workspace.home.root / "cache" / "stage").iterdir()] == [digest_of("a")]
    assert (cleaned.removed, cleaned.kept) == (3, 1)
    assert cleaned.freed_bytes - 10 == cleaned.kept_bytes == pytest.approx(SIZE, rel=0.01)


def test_other_files_in_the_stores_folder_are_never_removed(workspace):
    add("a")
    theirs = [
        workspace.home.folder("cache") / "source.csv",
        workspace.home.folder("cache", "1", digest_of("a run")) / "model.pkl",
    ]
    for file in theirs:
        file.write_text("theirs")
    assert clean(workspace).removed == 1
    assert [file.read_text() for file in theirs] == ["theirs", "theirs"]


def test_cleaning_a_home_that_is_not_there_creates_nothing(workspace, monkeypatch):
    monkeypatch.setenv("DAGAN_HOME", str(workspace.home.root / "absent"))
    assert clean(Workspace.open()).removed == 0
    assert not Workspace.open().home.root.exists()
