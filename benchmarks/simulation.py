"""Simulated tables of any length and width, for timing. `simulate_hospitals` has a fixed set of columns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dagan_core.synthetic.injection import inject

LABEL, FACTORS = "outcome", 6


@dataclass(frozen=True)
class Tables:
    """A simulated source and its targets. With `levels`, one column is a category of so many values."""

    rows: int
    columns: int
    targets: int = 1
    target_rows: int = 0
    levels: int = 0

    def simulate(self, rows: int, site: int, seed: int) -> pd.DataFrame:
        """Labelled rows from hidden factors, every fifth column a category. Site 0 has no gaps; others their own."""
        fixed, random = np.random.default_rng(0), np.random.default_rng([1, site, seed])
        factors = random.normal(size=(rows, FACTORS))
        scores = np.tanh(factors @ fixed.normal(size=(FACTORS, self.columns)) / 2)
        scores += random.normal(0, 0.3, scores.shape)
        names = np.array([f"level {letter}" for letter in "abcde"], object)
        table = pd.DataFrame(
            {
                f"c{j}": names[np.digitize(cells, [-0.8, -0.3, 0.3, 0.8])] if j % 5 == 4 else cells.round(3)
                for j, cells in enumerate(scores.T)
            }
        )
        logits = 2 * factors[:, 0] - factors[:, 1] + factors[:, 2] * factors[:, 3]
        if self.levels:
            shops = random.integers(self.levels, size=rows)
            table["shop"], logits = [f"shop-{shop}" for shop in shops], logits + fixed.normal(size=self.levels)[shops]
        if site:
            # With a seed of its own, a column loses the same end of its values whatever the number of rows.
            for j in np.random.default_rng(site).choice(self.columns, self.columns // 2, replace=False):
                table[f"c{j}"] = inject(table[[f"c{j}"]], "mnar", 0.4, random_state=int(1000 * site + j))[f"c{j}"]
        return table.join(pd.Series(np.where(logits + random.logistic(size=rows) > 0, "yes", "no"), name=LABEL))
