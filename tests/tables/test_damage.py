import numpy as np
import pandas as pd
import pytest

from dagan_core.scoring.errors import InputError
from dagan_core.tables import infer_schema


def patients(rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": random.integers(20, 80, rows),
            "blood_pressure": random.normal(120, 15, rows).round(),
            "creatinine": random.lognormal(0, 0.4, rows).round(2),
            "lab_1": random.normal(size=rows),
            "visits": random.poisson(4, rows),
            "ward": random.choice(["north", "south"], rows),
        }
    )


SCHEMA, BATCH = infer_schema(patients(500, 0)), patients(200, 1)


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("age", "age_years"),
        ("age", "PatientAge"),
        ("blood_pressure", "BP"),
        ("blood_pressure", "pressure.blood"),
        ("creatinine", "creat (mg/dl)"),
        ("creatinine", "creatinin"),
        ("lab_1", "lab_1_v2"),
        ("ward", "ward_name"),
    ],
)
@pytest.mark.parametrize("rows", [1, 200])
def test_a_column_under_a_like_name_is_refused_by_both_names(name, other, rows):
    with pytest.raises(InputError) as refusal:
        SCHEMA.coerce(BATCH.rename(columns={name: other}).iloc[:rows, ::-1])
    assert f'"{other}" for "{name}"' in str(refusal.value)


def test_columns_with_the_same_places_and_values_are_renamed_whatever_their_names():
    with pytest.raises(InputError, match='"Alter" for "age", "Station" for "ward"'):
        SCHEMA.coerce(BATCH.rename(columns={"age": "Alter", "ward": "Station"}))


@pytest.mark.parametrize(
    ("name", "other", "cells"),
    [
        ("age", "age_group", 3),
        ("age", "page", 3),
        ("age", "height", np.linspace(150, 200, 200).round()),
        ("lab_1", "lab_2", 7.5),
        ("creatinine", "creatinine_missing", 1),
        ("creatinine", "creatinine_lab", "central"),
        ("ward", "note", "x"),
    ],
)
def test_an_absent_column_beside_another_one_is_all_gaps(name, other, cells):
    batch = BATCH.assign(**{name: cells}).rename(columns={name: other})
    assert SCHEMA.absent(batch) == [name]
    assert SCHEMA.coerce(batch)[name].isna().all()


def test_a_batch_in_another_unit_is_refused_and_one_row_is_not():
    batch = BATCH.assign(creatinine=BATCH.creatinine * 88.4)
    with pytest.raises(InputError, match='"creatinine" seems to be in another unit'):
        SCHEMA.check(batch)
    assert SCHEMA.check(batch.head(1)) is SCHEMA.check(BATCH) is None


@pytest.mark.parametrize(
    ("name", "constant"), [("age", 0), ("creatinine", 0), ("lab_1", 0), ("lab_1", 0.02), ("ward", "0")]
)
def test_a_constant_in_place_of_gaps_is_refused(name, constant):
    with pytest.raises(InputError, match=f'"{name}" seems to hold a constant in place of gaps: 60 of 200 rows'):
        SCHEMA.check(BATCH.assign(**{name: BATCH[name].mask(BATCH.index < 60, constant)}))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("visits", np.random.default_rng(0).poisson(0.2, 200)),
        ("visits", 0),
        ("age", BATCH.age.clip(upper=60)),
        ("creatinine", BATCH.creatinine.clip(lower=0.9)),
        ("creatinine", BATCH.creatinine.mask(BATCH.index < 150, -999)),
    ],
    ids=["honest zeros", "only zeros", "a cap", "a limit of detection", "a sentinel"],
)
def test_values_that_gather_for_a_reason_pass(name, cells):
    assert SCHEMA.check(BATCH.assign(**{name: cells})) is None


def test_one_persons_many_rows_are_no_constant():
    schema = infer_schema(patients(500, 0).assign(patient=np.arange(500) // 2))
    batch = BATCH.assign(patient=np.maximum(BATCH.index, 100), age=BATCH.age.mask(BATCH.index <= 100, 50))
    assert schema.check(batch) is None
    with pytest.raises(InputError, match="constant"):
        schema.check(batch.drop(columns="patient"))
