"""Strings and numbers are planted in a simulated table, and looked for in all that is derived from it."""

import json

import numpy as np
import pandas as pd
import pytest

from dagan.expectations import check_batch, derive_suite
from dagan_core import Imputer
from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source
from dagan_core.scoring.privacy import FEWEST_PEOPLE
from dagan_core.tables import infer_schema

PLANTED = ("Quillfeather", "example.org", "123456", "123457", "-7654", "1923-04-17", "-17061", "17.345", "4.321")
RARE = 8


@pytest.fixture(scope="module")
def table():
    random, rows = np.random.default_rng(0), 400
    person = np.maximum(np.arange(rows) // 2, RARE // 2 - 1)
    town = np.where(np.arange(rows) < RARE, "Quillfeather", random.choice(["Ash", "Elm"], rows))
    return pd.DataFrame(
        {
            "contact": [f"p{number}@example.org" for number in person],
            "town": town,
            "paid": [123456.789, -7654.321, *random.normal(500, 50, rows - 2).round(3)],
            "once": [17.345, *[None] * (rows - 1)],
            "lab": ["<4.321", *random.uniform(5, 9, rows - 1).round(1).astype(str)],
            "born": ["1923-04-17", *(np.datetime64("1940-01-01") + random.integers(20_000, size=rows - 1)).astype(str)],
            "sick": random.integers(2, size=rows),
        }
    )


def test_the_schema_the_suite_and_a_shared_verdict_hold_no_person(table):
    schema = infer_schema(table, "sick")
    suite = derive_suite(table, schema)
    batch = table.assign(town=table.contact, paid=table.paid.mask(table.index < 90, 123456.789), lab=table.town)
    verdict = check_batch(batch, schema, suite).verdict
    assert "Quillfeather" in verdict.model_dump_json()
    shared = json.dumps([schema.to_dict(), suite, verdict.without_examples().model_dump()])
    assert [planted for planted in PLANTED if planted in shared] == []


def test_a_level_is_stored_once_enough_people_have_it(table):
    for people in (FEWEST_PEOPLE - 1, FEWEST_PEOPLE):
        town = table.town.mask(table.index.isin(range(100, 100 + 2 * people)), "Oak")
        assert ("Oak" in infer_schema(table.assign(town=town))["town"].levels) == (people == FEWEST_PEOPLE)


def test_an_imputer_keeps_rare_cells_and_fills_with_common_ones(table):
    gappy = table[["contact", "town", "paid"]].assign(town=table.town.mask(table.index % 7 == 0))
    filled = Imputer(effort="fast", models=["linear"]).fit_transform(gappy).town
    assert filled[gappy.town.notna()].tolist() == gappy.town.dropna().tolist()
    assert set(filled[gappy.town.isna()]) <= {"Ash", "Elm"}


def test_an_augmented_table_keeps_rare_cells_and_invents_only_values_that_exist(table):
    gappy = table.assign(town=table.town.mask(table.index >= 390))
    source = Source.prepare(gappy, infer_schema(gappy, "sick"))
    values = source.values.copy()
    values[390:, 0] = len(source.schema["town"].levels)
    town = Augmented(values[None], np.arange(len(table)), 0.5, 0).frame(source).town
    assert town.tolist() == [*table.town[:390], *["Quillfeather"] * 10]
