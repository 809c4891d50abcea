import json
from concurrent.futures import ThreadPoolExecutor

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest

from dagan.expectations import Verdict, check_batch, derive_suite, load_suite
from dagan_core.scoring.encoding import Encoding
from dagan_core.scoring.errors import InputError
from dagan_core.tables import infer_schema, read_table


def patients(rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "patient_id": [f"P{seed}-{row}" for row in range(rows)],
            "age": random.integers(20, 80, rows),
            "weight": random.normal(75, 8, rows).round(1),
            "ward": random.choice(["north", "south"], rows),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, rows), "D"),
            "sick": random.choice(["no", "yes"], rows),
        }
    )


SOURCE = patients(400, 0)
SCHEMA = infer_schema(SOURCE, "sick")


@pytest.fixture
def suite():
    return json.loads(json.dumps(derive_suite(SOURCE, SCHEMA)))


@pytest.fixture
def batch():
    return patients(100, 1).drop(columns="sick")


def with_cells(batch, column, rows, value):
    cells = batch[column].astype(object)
    cells.iloc[rows] = value
    return batch.assign(**{column: cells})


def expectation(suite, ending, column):
    return next(e for e in suite["expectations"] if e["type"].endswith(ending) and e["kwargs"].get("column") == column)


def messages(findings):
    return " ".join(finding.message for finding in findings)


def test_a_like_batch_passes_without_a_word(batch, suite):
    checked = check_batch(batch, SCHEMA, suite)
    assert checked.verdict == Verdict(accepted=True, rows=100)
    pd.testing.assert_frame_equal(checked.rows, SCHEMA.coerce(batch))


def test_the_suite_is_stock_great_expectations_and_the_same_for_the_same_rows(suite):
    assert len(gx.ExpectationSuite(**derive_suite(SOURCE, SCHEMA)).expectations) == len(suite["expectations"]) == 11
    assert derive_suite(SCHEMA.coerce(SOURCE[::-1]), SCHEMA) == suite


def test_a_change_in_missing_rates_is_reported_and_never_fails(batch, suite):
    checked = check_batch(batch.drop(columns="age").assign(weight=None, seen="", note="x"), SCHEMA, suite)
    assert checked.verdict.accepted
    assert checked.rows[["age", "weight", "seen"]].isna().all(axis=None)
    assert [finding.message for finding in checked.verdict.warnings] == [
        'column "age" is absent, and so missing in every row.',
        'column "note" is not in the source, and so ignored.',
        '2 columns are missing in every row: "weight", "seen".',
    ]


@pytest.mark.parametrize("column", ["age", "seen"])
def test_text_among_numbers_or_dates_is_rejected_with_column_count_and_rows(batch, suite, column):
    batch = with_cells(batch, column, [13, 20], "forty")
    before = batch.copy()
    verdict = check_batch(batch, SCHEMA, suite).verdict
    (failure,) = verdict.failures
    assert (verdict.accepted, failure.column, failure.count) == (False, column, 2)
    assert failure.examples == ['row 14: "forty"', 'row 21: "forty"']
    assert verdict.cause.startswith(f'column "{column}" holds text in 2 of 100 rows (row 14: "forty").')
    assert "forty" not in verdict.without_examples().model_dump_json()
    pd.testing.assert_frame_equal(batch, before)


@pytest.mark.parametrize("factor", [1000, 12, 0.001])
def test_another_unit_is_rejected(batch, suite, factor):
    verdict = check_batch(batch.assign(weight=batch.weight * factor), SCHEMA, suite).verdict
    assert [failure.column for failure in verdict.failures] == ["weight"]
    assert "another unit" in verdict.cause


def test_exactly_tenfold_is_another_unit(suite):
    assert not check_batch(SOURCE.assign(weight=SOURCE.weight * 10), SCHEMA, suite).verdict.accepted


@pytest.mark.parametrize("factor", [2.2, 9.5, -1])
def test_a_smaller_shift_is_a_warning(batch, suite, factor):
    verdict = check_batch(batch.assign(weight=batch.weight * factor), SCHEMA, suite).verdict
    assert verdict.accepted
    assert "does not overlap" in messages(verdict.warnings)


def test_a_tenfold_median_only_warns_while_the_values_overlap(batch, suite):
    verdict = check_batch(batch.assign(weight=batch.weight * np.repeat([1, 50], [20, 80])), SCHEMA, suite).verdict
    assert verdict.accepted
    assert "its median is" in messages(verdict.warnings)


@pytest.mark.parametrize(("sentinel", "rows"), [(-999, 20), (9999, 5), (-999, 100), (-1, 10), (65535, 30), (999.9, 4)])
def test_a_sentinel_becomes_a_gap_and_is_named(batch, suite, sentinel, rows):
    checked = check_batch(with_cells(batch, "weight", slice(rows), sentinel), SCHEMA, suite)
    assert checked.verdict.accepted
    assert checked.rows.weight.isna().tolist() == [True] * rows + [False] * (100 - rows)
    assert f'column "weight" holds {sentinel}, far outside' in messages(checked.verdict.warnings)


@pytest.mark.parametrize("sentinel", [-999, -1, 9999, 65535])
def test_what_validation_takes_for_a_gap_is_one_in_a_single_served_row(batch, suite, sentinel):
    batch = with_cells(batch, "weight", slice(10), sentinel)
    encoding = Encoding.from_dict(json.loads(json.dumps(Encoding(SCHEMA).to_dict())))
    trained = encoding.encode(check_batch(batch, SCHEMA, suite).rows)
    np.testing.assert_array_equal(encoding.encode_raw(batch.head(1)), trained[:1])
    assert np.isnan(trained[0, SCHEMA.names.index("weight")])


@pytest.mark.parametrize(("constant", "rows"), [(0, 30), (0, 4), (0, 100), (75.123, 30), (20, 30), (123456, 5)])
def test_a_constant_in_place_of_gaps_is_rejected_unless_the_suite_allows_it(batch, suite, constant, rows):
    batch = with_cells(batch, "weight", slice(rows), constant)
    verdict = check_batch(batch, SCHEMA, suite).verdict
    assert verdict.cause.startswith(f'column "weight" seems to hold a constant in place of gaps in {rows} of 100 rows')
    assert "123" not in verdict.without_examples().model_dump_json()
    expectation(suite, "of_type", "weight")["meta"]["allow_constant"] = True
    assert check_batch(batch, SCHEMA, suite).verdict.accepted


def test_a_renamed_column_is_rejected_by_both_names(batch, suite):
    assert (
        '"weight_kg" for "weight"'
        in check_batch(batch.rename(columns={"weight": "weight_kg"}), SCHEMA, suite).verdict.cause
    )


@pytest.mark.parametrize("rows", [slice(12), slice(None)])
def test_the_sources_own_rare_values_raise_no_warning(rows):
    source = SOURCE.assign(ward=[f"ward {row}" if row < 12 else ward for row, ward in enumerate(SOURCE.ward)])
    schema = infer_schema(source, "sick")
    suite = derive_suite(source, schema)
    checked = check_batch(source[rows], schema, suite)
    assert checked.verdict.warnings == []
    assert checked.rows.ward.tolist() == source.ward[rows].tolist()
    assert "does not list" in messages(check_batch(source.assign(ward="N"), schema, suite).verdict.warnings)


def test_a_repeated_value_near_the_range_stays_a_value(batch, suite):
    checked = check_batch(with_cells(batch, "age", slice(10), 99), SCHEMA, suite)
    assert (checked.rows.age == 99).sum() == 10
    assert 'column "age" lies outside 20 to 80 in 10 of 100 rows (row 1: "99")' in messages(checked.verdict.warnings)


def test_markers_in_a_category_are_gaps_and_new_values_are_not(batch, suite):
    checked = check_batch(with_cells(batch, "ward", [0, 1, 2, 3, 4], ["NA", "?", "NULL", "east", " "]), SCHEMA, suite)
    assert checked.rows.ward[:5].isna().tolist() == [True, True, True, False, True]
    assert [(finding.count, finding.examples[0]) for finding in checked.verdict.warnings] == [
        (3, 'row 1: "NA"'),
        (1, 'row 4: "east"'),
    ]


def test_another_table_is_rejected(suite):
    verdict = check_batch(pd.DataFrame({"age": [30], "Jane Doe": [1]}), SCHEMA, suite).verdict
    assert not verdict.accepted
    assert "another table" in verdict.cause
    assert "Jane" not in verdict.without_examples().cause


def test_labels_come_along_and_unknown_ones_are_named(batch, suite):
    checked = check_batch(batch.assign(SICK=["yes", "maybe", None, "NO"] * 25), SCHEMA, suite)
    assert SCHEMA.label.encode(checked.rows.sick)[:4].tolist() == [1, -1, -1, 0]
    assert [(finding.column, finding.count) for finding in checked.verdict.warnings] == [("sick", 25)]


def test_an_edit_makes_the_suite_stricter(batch, suite):
    expectation(suite, "values_to_be_between", "age").update(severity="critical")
    expectation(suite, "values_to_be_between", "age")["kwargs"].update(min_value=0, max_value=120, mostly=1)
    suite["expectations"] += [
        {"type": "expect_column_values_to_be_unique", "kwargs": {"column": "patient_id"}},
        {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "ward"}},
        {"type": "expect_table_row_count_to_be_between", "kwargs": {"min_value": 1000}},
        {"type": "expect_column_mean_to_be_between", "kwargs": {"column": "height", "min_value": 1}},
    ]
    batch = with_cells(with_cells(with_cells(batch, "age", [7], 150), "ward", [2], None), "patient_id", [0, 1], "P")
    failures = check_batch(batch.set_axis(range(500, 600)), SCHEMA, suite).verdict.failures
    assert [(failure.column, failure.count) for failure in failures] == [
        ("age", 1),
        ("patient_id", 2),
        ("ward", 1),
        (None, 0),
        ("height", 0),
    ]
    assert failures[0].examples == ['row 508: "150"']
    assert "does not exist" in failures[-1].message


def test_an_edit_may_speak_of_columns_types_and_conditions(batch, suite):
    suite["expectations"][0]["severity"] = "critical"
    expectation(suite, "of_type", "age")["kwargs"]["type_"] = "datetime64"
    condition = {"type": "comparison", "column": {"name": "age"}, "operator": "==", "parameter": 200}
    conditional = {"column": "weight", "max_value": 0, "row_condition": condition}
    suite["expectations"].append({"type": "expect_column_values_to_be_between", "kwargs": conditional})
    batch = with_cells(batch.drop(columns="seen"), "age", [5], 200)
    failures = check_batch(batch, SCHEMA, suite).verdict.failures
    assert [(failure.column, failure.count) for failure in failures] == [("seen", 0), ("age", 0), ("weight", 1)]


def test_an_edit_makes_the_suite_more_lenient(batch, suite):
    expectation(suite, "of_type", "age")["kwargs"]["mostly"] = 0.95
    suite["expectations"].remove(expectation(suite, "median_to_be_between", "weight"))
    checked = check_batch(with_cells(batch, "age", [3], "forty").assign(weight=batch.weight * 1000), SCHEMA, suite)
    assert checked.verdict.accepted
    assert checked.rows.age.isna().sum() == 1
    assert "read as gaps" in messages(checked.verdict.warnings)
    assert not check_batch(with_cells(batch, "age", slice(6), "forty"), SCHEMA, suite).verdict.accepted


@pytest.mark.parametrize(
    "wrong",
    [
        {"type": "expect_miracles", "kwargs": {}},
        {"type": "expect_column_values_to_be_unique", "kwargs": {"colum": "age"}},
        {"type": "expect_column_values_to_be_unique", "kwargs": {"column": "age"}, "severity": "fatal"},
        {"kwargs": {}},
        "unique",
    ],
)
def test_a_wrong_expectation_is_refused_not_skipped(suite, wrong):
    suite["expectations"].insert(1, wrong)
    with pytest.raises(InputError, match="expectation 2 of the suite"):
        load_suite(suite)


def test_a_suite_saved_by_great_expectations_loads(suite):
    assert len(load_suite(gx.ExpectationSuite(**suite).to_json_dict())) == 11


def test_hostile_names_stay_names():
    names = ["=1+1", "a.b", '<b>"x"</b>', "../é f", "$PARAMETER", "{x}"]
    source = pd.DataFrame(np.random.default_rng(0).normal(50, 1, (50, 6)), columns=names)
    schema = infer_schema(source)
    verdict = check_batch(source * 1000, schema, derive_suite(source, schema)).verdict
    assert [failure.column for failure in verdict.failures] == names


def test_batches_checked_at_once_get_their_own_verdicts(batch, suite):
    batches = [batch, batch.assign(weight=batch.weight * 1000)] * 2
    with ThreadPoolExecutor(4) as pool:
        checked = list(pool.map(lambda rows: check_batch(rows, SCHEMA, suite), batches))
    assert [each.verdict.accepted for each in checked] == [True, False] * 2


@pytest.mark.slow
@pytest.mark.parametrize("collection", ["shift", "sites"])
def test_every_public_batch_passes_and_keeps_its_values(data_folder, collection):
    cases = json.loads((data_folder / collection / "cases.json").read_text())
    for name, case in cases.items():
        folder = data_folder / collection / name
        source = read_table(folder / f"source.{case['format']}").drop(columns=case["label"])
        schema = infer_schema(source)
        assert [*schema.ignored] == [*filter(None, [schema.group])] == [*filter(None, [case.get("group")])]
        suite = derive_suite(source, schema)
        for file in (folder / "targets").iterdir():
            batch = read_table(file)
            checked = check_batch(batch, schema, suite)
            assert checked.verdict.accepted, (file, checked.verdict.cause)
            lost = batch[schema.names].count() - checked.rows.count()
            # One patient's pH is 99.
            assert lost[lost > 0].to_dict() == ({"pH": 1} if (name, file.stem) == ("icu-days", "coronary") else {}), (
                file
            )
