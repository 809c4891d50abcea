"""How good each column's fills were on held-out cells, beside the mean or the mode."""

import numpy as np
import pandas as pd

from dagan_core.imputation.choice import Chooser
from dagan_core.imputation.ensemble import Ensemble
from dagan_core.imputation.tallies import is_sure

FEWEST_CELLS = 10
SMALLEST_GAIN = 0.02  # a smaller share of the baseline's error does not count as beating it
FIELDS = ["type", "cells", "metric", "error", "baseline_error", "gain", "verdict", "precision", "coverage", "models"]


def report_quality(ensemble: Ensemble, choosers: dict[int, Chooser]) -> pd.DataFrame:
    """One row for each output. `choosers` are those of its categories."""
    layout = ensemble.layout
    rows = {layout.columns[j].name: _assess(ensemble, j, choosers.get(j)) for j in layout.outputs}
    return pd.DataFrame.from_dict(rows, "index").reindex(columns=FIELDS).rename_axis("column")


def _assess(ensemble: Ensemble, column: int, chooser: Chooser | None) -> dict[str, object]:
    kind = ensemble.layout.columns[column].kind
    cells = chooser.holdout.cells if chooser else ensemble.miss_tallies[column].cells
    metric = "share wrong" if chooser else "RMSE in days" if kind == "date" else "RMSE"
    facts: dict[str, object] = {
        "type": kind,
        "cells": cells,
        "metric": metric,
        "models": ensemble.describe(column),
    }
    if cells < FEWEST_CELLS:
        return facts | {"verdict": "too few cells to tell"}
    if chooser:
        confidence, right, truth = chooser.held_out()
        mode_is_right, filled = (
            chooser.holdout.usual.repeat(chooser.holdout.counts) == truth,
            confidence >= chooser.threshold,
        )
        error, baseline, sure = 1 - right.mean(), 1 - mode_is_right.mean(), is_sure(1.0 * right - mode_is_right)
        facts |= {"precision": right[filled].mean() if filled.any() else np.nan, "coverage": filled.mean()}
    else:
        tally = ensemble.miss_tallies[column]
        (error, baseline), sure = tally.errors, bool(tally.surely_better)
    gain = 1 - error / baseline if baseline else 0.0
    clear = gain > SMALLEST_GAIN and sure
    verdict = f"{'beats' if clear else 'no better than'} the {'mode' if chooser else 'mean'}"
    return facts | {"error": error, "baseline_error": baseline, "gain": gain, "verdict": verdict}
