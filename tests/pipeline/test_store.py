import pytest

from dagan.tasks.cache.store import Entry, Store
from dagan.tasks.runtime.home import slug


@pytest.fixture(params=["disk", "object store"])
def store(request, tmp_path):
    return Store(str(tmp_path) if request.param == "disk" else f"memory://{tmp_path.name}")


def fill(text):
    def write(folder):
        (folder / "inner").mkdir()
        (folder / "inner" / "rows.txt").write_text(text)

    return write


def read(store):
    return Entry(store.locate("stage", "key"), "").load(lambda folder: (folder / "inner" / "rows.txt").read_text())


def test_an_entry_is_found_with_the_digest_it_was_written_with(store):
    assert store.check("stage", "key") is None
    digest = store.write("stage", "key", fill("rows"))
    assert store.check("stage", "key") == digest != store.write("stage", "other", fill("other rows"))
    assert read(store) == "rows"


def test_a_stage_that_fails_leaves_no_entry(store, tmp_path):
    def fail(folder):
        fill("half")(folder)
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        store.write("stage", "key", fail)
    assert store.check("stage", "key") is None
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_the_first_of_two_writers_wins(store):
    first = store.write("stage", "key", fill("first"))
    assert store.write("stage", "key", fill("second")) == first
    assert read(store) == "first"


@pytest.mark.parametrize("file", ["inner/rows.txt", "entry.json"])
@pytest.mark.parametrize("damage", [b"", b"\xff\x00", b"[]", None])
def test_a_damaged_entry_counts_as_absent_and_is_replaced(tmp_path, file, damage):
    store = Store(str(tmp_path))
    store.write("stage", "key", fill("rows"))
    path = tmp_path / "stage" / "key" / file
    path.unlink() if damage is None else path.write_bytes(damage)
    assert store.check("stage", "key") is None
    store.write("stage", "key", fill("again"))
    assert read(store) == "again"


def test_slugs_are_plain_and_distinct():
    names = ["a b", "a-b", "a_b", "A-B", "../a/b", "", "..", "é", "<b>", "x" * 500, "x" * 501]
    slugs = [slug(name) for name in names]
    assert len(set(slugs)) == len(names)
    assert all(0 < len(each) < 50 and set(each) <= set("abcdefghijklmnopqrstuvwxyz0123456789-_") for each in slugs)
