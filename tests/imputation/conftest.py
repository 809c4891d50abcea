import numpy as np
import pandas as pd
import pytest

from dagan_core import Imputer

SHADES = {"red": ["red", "crimson", "scarlet"], "blue": ["blue", "navy", "azure"], "green": ["green", "olive", "lime"]}
FILLER = [f"{first}{second}" for first in ("ba", "ko", "mi", "tu", "ze") for second in ("lan", "ret", "dox", "pim")]


def simulate_products(rows, seed=0, shares=(0.5, 0.3, 0.2), telling=0.7):
    """A title names a shade of its colour with chance `telling`, and otherwise says nothing of it."""
    random = np.random.default_rng(seed)
    colors = random.choice(list(SHADES), rows, p=shares)
    titles = [
        " ".join(random.permutation([*random.choice(FILLER, 5), *random.choice(SHADES[color], int(tells))]))
        for color, tells in zip(colors, random.random(rows) < telling, strict=True)
    ]
    return pd.DataFrame({"title": titles, "weight": random.normal(5, 1, rows).round(2), "color": colors})


@pytest.fixture(scope="session")
def products():
    return simulate_products


@pytest.fixture(scope="session")
def colorist():
    """Shared, so a test that sets parameters takes a copy."""
    return Imputer(["color"]).fit(simulate_products(700))


@pytest.fixture(scope="session")
def people():
    """Mixed types, in which each column follows from the others."""

    def simulate(rows, seed=0):
        random = np.random.default_rng(seed)
        age = random.integers(20, 70, rows)
        return pd.DataFrame(
            {
                "age": age,
                "pay": (1000 * age + random.normal(0, 40 * age)).round(2),
                "grade": np.where(age < 35, "junior", np.where(age < 55, "senior", "chief")),
                "retiring": age > 60,
                "born": pd.Timestamp("2020-01-01") - pd.to_timedelta(age * 365 + random.integers(0, 365, rows), "D"),
            }
        )

    return simulate
