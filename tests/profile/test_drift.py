import numpy as np
import pandas as pd
import pytest

from benchmarks.drift import IMMATERIAL, RATE_MOVES, SAME_RATES, UNCHANGED, at_random, but, simulate, usual
from dagan_core.profile.drift import Pattern, pattern_changed, summarise_pattern


def pattern(gaps=usual, seed=0, rows=1000, columns=12):
    return summarise_pattern(simulate(rows, columns, gaps, np.random.default_rng(seed)))


@pytest.mark.slow
def test_at_most_one_batch_in_twenty_from_the_same_pattern_fires():
    small = [case for case in UNCHANGED if (case.trained + case.rows) * case.columns <= 40_000]
    assert sum(case.fired(20) for case in small) <= len(small)


@pytest.mark.slow
def test_a_move_of_twenty_points_in_a_thousand_rows_is_caught_99_times_in_100():
    assert RATE_MOVES[0].fired(100) >= 99


def test_a_significant_but_small_change_does_not_fire():
    assert IMMATERIAL[0].fired(2) == 0


@pytest.mark.parametrize("case", SAME_RATES, ids=lambda case: case.name)
def test_a_change_at_the_same_rates_is_caught(case):
    assert case.fired(5) == 5


@pytest.mark.parametrize(
    ("gaps", "aspect", "words"),
    [
        (but(2, at_random(0.5)), "rate", '"c2" is missing in'),
        (but(5, at_random(0.3)), "together", '"c5" are missing together in'),
        (but(10, lambda scores, _: abs(scores[:, 10]) < 0.385), "values", '"c10"'),
    ],
)
def test_the_verdict_says_what_changed(gaps, aspect, words):
    change = pattern_changed(pattern(), pattern(gaps, seed=1))
    assert (change.changed, change.aspect) == (True, aspect)
    assert words in change.reason


def test_gaps_that_move_within_a_column_unrelated_to_any_other_are_caught():
    rng = np.random.default_rng(0)
    high, low = (pd.DataFrame(rng.random((1000, 2)), columns=["a", "b"]) for _ in range(2))
    high.loc[high.a > 0.7, "a"], low.loc[low.a < 0.3, "a"] = np.nan, np.nan
    assert pattern_changed(summarise_pattern(high), summarise_pattern(low)).columns == ["a"]


def test_later_dates_and_shifted_values_without_gaps_are_no_change_of_pattern():
    def batch(start, level):
        rows = pd.DataFrame({"day": pd.date_range(start, periods=900), "level": level + np.arange(900.0)})
        return summarise_pattern(rows.assign(day=rows.day.mask(np.arange(900) % 3 == 0)))

    assert not pattern_changed(batch("2020-01-01", 0), batch("2024-01-01", 5000)).changed


def test_other_columns_are_a_change_and_an_empty_batch_is_none():
    assert pattern_changed(pattern(), pattern(columns=13)).aspect == "columns"
    assert not pattern_changed(pattern(), pattern(rows=0)).changed


def test_a_pattern_is_small_survives_json_and_holds_no_text_or_extreme_value():
    rows = simulate(5000, 12, usual, np.random.default_rng(0))
    rows["name"] = pd.Categorical(["Ada Lovelace", None] * 2500)
    rows.loc[0, "c2"] = 123456.0
    stored = summarise_pattern(rows).model_dump_json()
    assert Pattern.model_validate_json(stored) == summarise_pattern(rows)
    assert len(stored) < 10_000
    assert "Ada" not in stored and "123456" not in stored
