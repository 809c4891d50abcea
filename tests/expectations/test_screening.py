import numpy as np
import pytest

from dagan.expectations import check_batch, derive_suite, screening
from dagan.expectations.suite import load_suite
from dagan_core import simulate_hospitals
from dagan_core.tables import infer_schema

SOURCE = simulate_hospitals(300).source[["age", "bmi", "troponin", "ecg", "heart_disease"]]
SCHEMA = infer_schema(SOURCE, "heart_disease")
SUITE = derive_suite(SOURCE, SCHEMA)


def test_a_sound_batch_leaves_little_to_check():
    rows = SCHEMA.coerce(SOURCE.head(30))
    assert [each.expectation_type for each in load_suite(SUITE) if not screening.is_plainly_met(each, rows)] == [
        "expect_table_columns_to_match_set"
    ]


@pytest.mark.parametrize("seed", range(8))
def test_screening_changes_no_verdict(seed, monkeypatch):
    random = np.random.default_rng(seed)
    batch = SOURCE.sample(random.choice([1, 4, 40]), random_state=seed)
    for name in ("age", "bmi", "troponin"):
        batch[name] *= random.choice([1, 1.5, 3, 100, np.nan])
    batch["ecg"] = batch["ecg"].mask(random.random(len(batch)) < 0.1, "other")
    screened = check_batch(batch, SCHEMA, SUITE).verdict
    monkeypatch.setattr(screening, "MOST_ROWS", 0)
    assert screened == check_batch(batch, SCHEMA, SUITE).verdict
