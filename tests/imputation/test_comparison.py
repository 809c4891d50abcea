import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dagan_core import Imputer
from dagan_core.imputation.comparison import compare
from dagan_core.imputation.folds import NO_FOLD, Folds, Lottery


def simulate(rows, seed=0):
    x, noise, error = np.random.default_rng(seed).normal(size=(3, rows))
    return pd.DataFrame({"x": x, "noise": noise, "y": x + error / 3, "sign": np.where(x > 0, "up", "down")})


def fit(table, columns=("y", "sign"), **options):
    return Imputer(list(columns), **{"models": ["linear"]} | options).fit(table).ensemble_


def test_the_better_of_two_wins_whichever_is_champion():
    table = simulate(150)
    good, poor = fit(table), fit(table[:100], inputs=["noise"])
    assert [compare(*pair, table).outcome for pair in ((good, poor), (poor, good), (good, good))] == [
        "no worse",
        "worse",
        "no worse",
    ]


@pytest.mark.parametrize("model", ["linear", "trees", "mixture"])
def test_a_folds_models_do_not_depend_on_its_rows(model):
    """Swapping outputs among the rows of one fold, which keep their ids, must not reach that fold's own models."""
    table = simulate(150).assign(id=np.arange(150)).drop(columns="sign")
    first = fit(table, ["y"], models=[model], effort="fast")
    schema = first.layout.request.schema
    rows = schema.coerce(table)
    held = first.folds.outer(first.folds.lottery(schema, table, rows)) == 2
    swapped = table.copy()
    swapped.loc[held, "y"] = table.loc[held, "y"].to_numpy()[::-1]
    second = fit(swapped, ["y"], models=[model], effort="fast")
    inputs, wanted = first.layout.encode(rows).hide(np.array([False, False, True])), {2: np.flatnonzero(held)}

    def change(fold):
        before, after = (each.members[1].without_fold(fold).predict(inputs, wanted)[2] for each in (first, second))
        return np.abs(before - after)[0, :, 0].max()

    assert change(2) < 1e-6
    assert change(3) > 0.05


@pytest.mark.parametrize(
    ("table", "cause"),
    [(simulate(150)[:8], "only 16 cells"), (simulate(150).drop(columns="noise"), "cannot read this table")],
)
def test_what_cannot_be_compared_says_why(table, cause):
    verdict = compare(fit(table), fit(simulate(50)), table)
    assert verdict.outcome == "inconclusive"
    assert cause in verdict.reason


@pytest.mark.parametrize("share", [None, 0.1])
def test_folds_are_even_and_keep_a_person_together(share):
    drawn = np.random.default_rng(0).random(200).repeat(3)
    folds = Folds.fit(Lottery("group", False), drawn, share)
    outer, inner = folds.outer(drawn), folds.inner(drawn)
    assert np.bincount(outer[outer != NO_FOLD]).tolist() == ([60] if share else [120] * 5)
    assert not np.ptp(np.array([outer, inner]).reshape(2, 200, 3), axis=2).any()


def test_an_imputer_of_format_1_does_not_say_which_rows_it_saw(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "0.1.zip", tmp_path)
    released, table = Imputer.load(tmp_path / "imputers" / "mixture"), pd.read_csv(tmp_path / "target.csv")
    assert compare(fit(table, ["dose", "ward"]), released.ensemble_, table).outcome == "inconclusive"
    assert released.sample(table, 1)[0]["dose"].notna().all()
