"""Whether intervals from several draws hold the truth, on simulated tables with gaps at random (MAR)."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from benchmarks.scores import Values
from dagan_core import Imputer

ROWS, DRAWS, TRIALS = 300, 20, 50
MEAN, SLOPE = 2.0, 0.7  # of the outcome; and of the outcome on the dose, given the age
CASES = ("outcome missing", "outcome and dose missing")


def measure(case: str, method: str, seed: int) -> Values:
    return trial(case, seed, Imputer(random_state=seed))


def trial(case: str, seed: int, imputer: Imputer) -> Values:
    """Whether each 95% interval holds the truth, and its half width."""
    table = _simulate(case, np.random.default_rng(seed))
    analyses = np.array([_analyse(each) for each in imputer.fit(table).sample(table, DRAWS)])
    # Rubin's rules.
    within, between = analyses[:, 1].mean(0), (1 + 1 / DRAWS) * analyses[:, 0].var(0, ddof=1)
    reach = stats.t.ppf(0.975, (DRAWS - 1) * (1 + within / between) ** 2) * np.sqrt(within + between)
    held = np.abs(analyses[:, 0].mean(0) - [MEAN, SLOPE]) <= reach
    return {"mean": bool(held[0]), "slope": bool(held[1]), "reach": reach.round(3).tolist()}


def _simulate(case: str, random: np.random.Generator) -> pd.DataFrame:
    """About 40% of the cells are missing: the outcome's mostly for the old, the dose's for the young."""
    age, own, error = random.normal(size=(3, ROWS))
    dose = 0.5 * age + own
    table = pd.DataFrame({"age": age, "dose": dose, "outcome": MEAN + SLOPE * dose + 0.5 * age + error})
    table["outcome"] = table["outcome"].mask(random.random(ROWS) < expit(1.5 * age - 0.5))
    if "dose" in case:
        table["dose"] = table["dose"].mask(random.random(ROWS) < expit(-age - 0.5))
    return table


def _analyse(table: pd.DataFrame) -> np.ndarray:
    """(2, 2) the estimates of the mean and the slope, and their variances."""
    outcome, terms = table["outcome"].to_numpy(), np.column_stack([table["dose"], table["age"], np.ones(len(table))])
    slopes, squares = np.linalg.lstsq(terms, outcome)[:2]
    variance = squares[0] / (len(table) - 3) * np.linalg.inv(terms.T @ terms)[0, 0]
    return np.array([[outcome.mean(), slopes[0]], [outcome.var(ddof=1) / len(table), variance]])
