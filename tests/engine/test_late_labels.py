import pandas as pd
import pytest

from dagan_core import InputError
from dagan_core.data.late_labels import holds_only_labels, join_labels, keys_and_labels, read_late_labels
from dagan_core.tables import TableSettings, infer_schema

SOURCE = pd.DataFrame({"visit": range(6), "age": [31, 45, 52, 67, 70, 88], "ill": ["yes", "no"] * 3})
SCHEMA = infer_schema(SOURCE, "ill", TableSettings(id="visit"))


def batch(visits, **columns):
    raw = pd.DataFrame({"visit": visits, "age": 50, **columns})
    return SCHEMA.coerce(raw).assign(**keys_and_labels(raw, SCHEMA))


def late(**columns):
    return read_late_labels(pd.DataFrame(columns), SCHEMA, by_position=True)


def labels_of(*tables):
    rows, *_, unmatched = join_labels(tables, SCHEMA)
    return rows["ill"].fillna("?").tolist(), unmatched


def test_labels_find_their_rows_however_the_id_and_the_class_are_spelt():
    labels = late(Visit=["008", "7.0", "99"], ill=[" YES", "no", "no"])
    assert labels_of(batch([7, 8]), batch([9]), labels) == (["no", "yes", "?"], 1)


def test_a_later_label_replaces_an_earlier_one_and_a_gap_replaces_none():
    first, second = late(visit=[1, 2, 3], ill=["no"] * 3), late(visit=[1, 2], ill=["yes", None])
    rows, later_rows = batch([1, 2], ill=["yes", "yes"]), batch([3], ill=["yes"])
    assert labels_of(rows, first, second, later_rows) == (["yes", "no", "yes"], 0)


def test_labels_without_ids_must_be_one_for_each_row():
    assert labels_of(batch([1, 2, 3]), late(ill=["no", None, "yes"])) == (["no", "?", "yes"], 0)
    with pytest.raises(InputError, match="each of the 3 rows"):
        labels_of(batch([1, 2, 3]), late(ill=["no"]))


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"ill": ["no"]}, 'Add the column "visit"'), ({"visit": [1], "ill": ["maybe"]}, "no class")],
)
def test_labels_that_cannot_be_used_are_refused(columns, message):
    assert holds_only_labels(pd.DataFrame(columns), SCHEMA)
    with pytest.raises(InputError, match=message):
        read_late_labels(pd.DataFrame(columns), SCHEMA, by_position=False)
