import json

import numpy as np
import pandas as pd
import pytest

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.schema import Schema
from dagan_core.tables import TableSettings, infer_schema

RANDOM = np.random.default_rng(0)
PEOPLE = 150
PERSON = RANDOM.permutation(np.repeat(np.arange(PEOPLE), RANDOM.integers(1, 6, PEOPLE)))
ROWS = len(PERSON)
VISITS = pd.DataFrame(
    {
        "age": RANDOM.integers(20, 90, PEOPLE)[PERSON],
        "earned": RANDOM.lognormal(10, 0.5, PEOPLE).round()[PERSON],
        "pulse": RANDOM.normal(70, 9, ROWS).round(1),
        "sick": RANDOM.integers(2, size=PEOPLE)[PERSON],
    }
)


def schema_of(table, **settings):
    schema = infer_schema(table, "sick", TableSettings(**settings))
    return Schema.from_dict(json.loads(json.dumps(schema.to_dict())))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("patient_nbr", PERSON**3),
        ("SubjectID", PERSON % 12),
        ("contact", [f"person{number}@example.org" for number in PERSON]),
        ("id", PERSON + 100),
        ("x", PERSON + 1),
        ("x", RANDOM.integers(10**7, 10**8, PEOPLE)[PERSON].astype(str)),
        ("x", [f"K-{number:04}" for number in PERSON]),
        ("patient_id", np.maximum(np.arange(ROWS), 3)),
    ],
)
def test_a_repeating_key_is_the_group_and_no_feature(name, cells):
    schema = schema_of(VISITS.assign(**{name: cells}))
    assert (schema.group, schema.id, list(schema.ignored)) == (name, None, [name])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("ward", [f"W{number}" for number in PERSON % 40]),
        ("postcode", 10_000 + PERSON),
        ("admission_type_id", PERSON % 8),
        ("patient_age", PERSON % 70),
        ("subject", np.array([*"abcdefghijkl"])[PERSON % 12]),
        ("x", RANDOM.integers(0, 200, ROWS)),
    ],
)
def test_a_category_or_a_measurement_is_no_group(name, cells):
    schema = schema_of(VISITS.assign(**{name: cells}))
    assert (schema.group, schema.ignored) == (None, {})


@pytest.mark.parametrize("copies", [1, 3])
def test_a_unique_identifier_is_the_id_however_often_the_table_is_repeated(copies):
    table = VISITS.assign(visit_id=np.arange(ROWS) + 500, patient=PERSON if copies == 1 else 0)
    assert schema_of(pd.concat([table] * copies)).id == "visit_id"


def test_a_position_is_no_id():
    schema = schema_of(VISITS.reset_index())
    assert (schema.id, list(schema.ignored)) == (None, ["index"])


def test_the_settings_name_roles():
    table = VISITS.assign(day=np.arange(ROWS))
    schema = schema_of(table, id="Pulse", group="age", time="day")
    assert (schema.id, schema.group, schema.time, schema.names) == ("pulse", "age", "day", ["earned"])
    assert schema.times(table).tolist() == list(range(ROWS))
    with pytest.raises(InputError, match=r'no group column "agee"\. Did you mean "age"'):
        schema_of(table, group="agee")
    with pytest.raises(InputError, match="cannot be the id column"):
        schema_of(table, id="sick")
    with pytest.raises(InputError, match="must hold dates or numbers"):
        schema_of(table.assign(day="Monday"), time="day")


def test_keys_agree_in_any_type_and_gaps_stay_gaps():
    schema = schema_of(VISITS.assign(patient=PERSON), missing=["-1"])
    cells = pd.Series([7, 7.0, "7", " 7", "007", "7.0", "Ann@X.org", "aB", None, "NA", -1], dtype=object)
    keys = schema.keys(VISITS.head(len(cells)).assign(Patient=cells), "group")
    assert keys.fillna("gap").tolist() == ["7"] * 6 + ["ann@x.org", "aB"] + ["gap"] * 3
    assert schema.keys(VISITS, "group") is None
    assert schema.keys(VISITS, "id") is None


def test_dates_are_times_in_days():
    schema = schema_of(VISITS.assign(seen="1970-01-03"), time="seen")
    times = schema.times(VISITS.head(2).assign(seen=["1970-01-02 12:00", None]))
    np.testing.assert_array_equal(times, [1.5, np.nan])
    assert schema.times(VISITS) is None
