import numpy as np
import pandas as pd
import pytest

from dagan_core.profile.missingness_map import map_missingness
from dagan_core.profile.results import ShiftProfile
from dagan_core.profile.shift import profile_shift
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.schema import Column, Schema
from dagan_core.synthetic.injection import inject
from dagan_core.tables.inference import infer_schema


def people(seed, rows=3000):
    """Age, pressure and weight are correlated; noise and ward are independent of everything."""
    rng = np.random.default_rng(seed)
    age = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "age": age,
            "pressure": 0.7 * age + 0.7 * rng.normal(size=rows),
            "weight": 0.5 * age + 0.9 * rng.normal(size=rows),
            "noise": rng.normal(size=rows),
            "ward": rng.choice(["a", "b", "c", "d"], rows, p=[0.4, 0.3, 0.2, 0.1]),
        }
    )


def profile(source, target):
    schema = infer_schema(source)
    return profile_shift(schema.coerce(source), schema.coerce(target), schema)


def column(source, target, name):
    return next(found for found in profile(source, target).columns if found.name == name)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["pressure", "noise", "ward"])
@pytest.mark.parametrize(
    ("mechanism", "expected"), [("mcar", "nothing"), ("mar", "other columns"), ("mnar", "own value")]
)
def test_an_injected_mechanism_is_recovered_in_either_table(mechanism, expected, name, seed):
    complete, gappy = people(seed), inject(people(seed + 10), mechanism, 0.4, [name], seed)
    forward, backward = column(complete, gappy, name), column(gappy, complete, name)
    assert (forward.source.depends_on, forward.target.depends_on) == ("no gaps", expected)
    assert (backward.source.depends_on, backward.target.depends_on) == (expected, "no gaps")
    assert forward.values.cause != "shifted"
    if mechanism == "mar":
        assert [driver.column for driver in forward.target.drivers][:1] == ["age"]


def test_own_value_gaps_are_placed_in_the_right_table_when_both_have_gaps():
    found = column(inject(people(0), "mcar", 0.2, ["noise"]), inject(people(1), "mnar", 0.5, ["noise"]), "noise")
    assert (found.source.depends_on, found.target.depends_on) == ("nothing", "own value")


@pytest.mark.parametrize("rate", [0, 0.05, 0.5])
def test_a_plain_value_shift_is_not_taken_for_own_value_gaps(rate):
    target = people(1).assign(pressure=lambda rows: rows.pressure + 0.5)
    found = column(people(0), inject(target, "mcar", rate, ["pressure"]), "pressure")
    assert found.values.cause == "shifted"
    assert found.values.distance == pytest.approx(0.2, abs=0.04)
    assert found.target.depends_on == ("nothing" if rate else "no gaps")


def test_rates_are_exact_and_the_interval_holds_the_change():
    target = people(1, 30_000)
    target.loc[: 9_000 - 1, "weight"] = np.nan
    found = column(people(0), target, "weight")
    assert (found.source.rate, found.target.rate, found.significant) == (0, 0.3, True)
    assert 0.29 < found.change_interval[0] < 0.3 < found.change_interval[1] < 0.31


def test_columns_that_go_missing_together_form_a_block():
    target = inject(people(1), "mcar", 0.3, ["noise", "age"])
    target.loc[target.noise.isna(), ["weight", "ward"]] = np.nan
    found = profile(people(0), target)
    assert found.source_blocks == []
    assert [block.columns for block in found.target_blocks] == [["weight", "noise", "ward"]]
    assert found.target_blocks[0].rate == pytest.approx(0.3, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [40, 400])
def test_many_columns_with_one_pattern_yield_next_to_no_findings(rows):
    names = [f"c{at}" for at in range(100)]
    schema = Schema(tuple(Column(name, "number") for name in names))
    with_findings = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        tables = [
            inject(pd.DataFrame(rng.normal(size=(rows, 100)), columns=names), "mcar", 0.3, None, rng) for _ in "st"
        ]
        found = profile_shift(*tables, schema)
        with_findings += bool(found.changed or found.source_blocks or found.target_blocks) or any(
            shift.source.drivers or shift.target.drivers or shift.values.cause != "unchanged" for shift in found.columns
        )
    assert with_findings <= 1


def test_every_kind_of_column_profiles_and_survives_json():
    source = pd.DataFrame(
        {
            "when": pd.date_range("2020-01-01", periods=60).repeat(2),
            "flag": [True, False] * 60,
            "note": [f"the patient said {word} on the day {'of the visit ' * (word % 3)}" for word in range(120)],
            "constant": 1.0,
            "size": np.arange(120) % 7 / 2,
        }
    )
    schema = Schema(tuple(map(Column, source.columns, ["date", "boolean", "text", "number", "number"])))
    for target in (source.head(1), source.drop(columns="size"), inject(source, "mcar", 0.5), inject(source, "mcar", 1)):
        found = profile_shift(schema.coerce(source), schema.coerce(target), schema)
        assert ShiftProfile.model_validate_json(found.model_dump_json()) == found
    assert {shift.evidence for shift in found.columns} == {"target: empty"}


def test_an_empty_table_is_refused():
    with pytest.raises(InputError, match="the target 0"):
        profile(people(0), people(1).head(0))


def test_a_gap_map_gathers_like_rows():
    rows = pd.DataFrame({"a": [1, None] * 4, "b": [1, None] * 4, "c": [None, 1] * 4, "d": 1, "e": None})
    found = map_missingness(rows)
    assert found.rates == {"a": 0.5, "b": 0.5, "c": 0.5, "d": 0, "e": 1}
    assert found.runs == {"a": [4, 4], "b": [4, 4], "c": [0, 4, 4], "d": [0, 8], "e": [8]}
