"""Seeded trials of the drift rule on simulated tables: how often it fires without cause, and what it catches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.scores import Values
from dagan_core.profile.drift import pattern_changed, summarise_pattern

Gaps = Callable[[np.ndarray, np.random.Generator], np.ndarray]
"""From each cell's latent normal score, shape (rows, columns), to which cells are missing."""

TRIALS = 100
_UPPER_30_PERCENT = 0.524


def usual(scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of every six columns one is complete, two lack values at random (30%, 2%), one by the first column's value, one
    by its own value, and one together with the second."""
    missing = np.zeros(scores.shape, dtype=bool)
    chance = rng.random(scores.shape)
    missing[:, 1::6] = chance[:, 1::6] < 0.3
    missing[:, 2::6] = chance[:, 2::6] < 0.02
    missing[:, 3::6] = (scores[:, :1] > 0) & (chance[:, 3::6] < 0.8)
    missing[:, 4::6] = scores[:, 4::6] > _UPPER_30_PERCENT
    missing[:, 5::6] = missing[:, 1:2]
    return missing


def but(column: int, gaps: Gaps) -> Gaps:
    """The usual gaps, with those of one column replaced."""

    def changed(scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        missing = usual(scores, rng)
        missing[:, column] = gaps(scores, rng)
        return missing

    return changed


def at_random(rate: float) -> Gaps:
    return lambda scores, rng: rng.random(len(scores)) < rate


def simulate(rows: int, columns: int, gaps: Gaps, rng: np.random.Generator) -> pd.DataFrame:
    """Correlated columns: in turn continuous, whole numbers, continuous, categories and continuous."""
    scores = 0.6 * rng.standard_normal((rows, 1)) + 0.8 * rng.standard_normal((rows, columns))
    missing = gaps(scores, rng)
    table: dict[str, np.ndarray | pd.Categorical] = {}
    for at, (score, lost) in enumerate(zip(scores.T, missing.T, strict=True)):
        if at % 5 == 3:
            table[f"c{at}"] = pd.Categorical.from_codes(
                np.where(lost, -1, np.digitize(score, [0, 0.7, 1.5])), [*"abcd"]
            )
        else:
            table[f"c{at}"] = np.where(lost, np.nan, score.round() if at % 5 == 1 else score)
    return pd.DataFrame(table)


@dataclass(frozen=True)
class Scenario:
    """A batch of `rows` with the gaps `after`, against `trained` rows with the gaps `before`."""

    name: str
    after: Gaps = usual
    before: Gaps = usual
    trained: int = 2000
    rows: int = 1000
    columns: int = 12

    def fired(self, trials: int) -> int:
        count = 0
        for seed in range(trials):
            rng = np.random.default_rng([seed, self.trained, self.rows, self.columns])
            trained = summarise_pattern(simulate(self.trained, self.columns, self.before, rng))
            batch = summarise_pattern(simulate(self.rows, self.columns, self.after, rng))
            count += pattern_changed(trained, batch).changed
        return count


UNCHANGED = [
    Scenario("the same pattern", trained=trained, rows=rows, columns=columns)
    for trained, rows, columns in [
        (2000, 5, 12),
        (2000, 30, 12),
        (50, 50, 6),
        (100, 2000, 12),
        (2000, 200, 30),
        (2000, 1000, 12),
        (1000, 20, 120),
        (20000, 20000, 12),
        (1000, 200, 500),
    ]
]
IMMATERIAL = [Scenario("one rate moves from 2% to 6%", but(2, at_random(0.06)), trained=20000, rows=20000)]
RATE_MOVES = [
    Scenario("one rate moves from 40% to 60%", but(2, at_random(0.6)), but(2, at_random(0.4)), trained=1000),
    Scenario("one rate moves from 0% to 20%", but(2, at_random(0.2)), but(2, at_random(0)), trained=1000),
    Scenario("one rate moves from 60% to 40%", but(2, at_random(0.4)), but(2, at_random(0.6)), 1000, columns=500),
]
SAME_RATES = [
    Scenario("two columns stop going missing together", but(5, at_random(0.3))),
    Scenario("gaps move from a column's high values to its low", but(4, lambda s, _: s[:, 4] < -_UPPER_30_PERCENT)),
    Scenario("gaps at a column's high values become random", but(4, at_random(0.3))),
    Scenario(
        "random gaps move to the middle of another column",
        but(2, lambda s, _: np.abs(s[:, 0]) < 0.385),
        but(2, at_random(0.3)),
    ),
]
SCENARIOS = {
    f"{case.name}, {case.trained}x{case.rows}x{case.columns}": case
    for case in UNCHANGED + IMMATERIAL + RATE_MOVES + SAME_RATES
}


def measure(name: str, method: str, seed: int) -> Values:
    return {"fired": SCENARIOS[name].fired(TRIALS), "trials": TRIALS}
