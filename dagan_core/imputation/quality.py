"""How good each column's fills were on held-out cells, beside the mean or the mode."""

import numpy as np
import pandas as pd

from dagan_core.imputation.choice import Chooser
from dagan_core.imputation.ensemble import Ensemble

FEWEST_CELLS = 10
SMALLEST_GAIN = 0.02  # a smaller share of the baseline's error does not count as beating it
FIELDS = ["type", "cells", "metric", "error", "baseline_error", "gain", "verdict", "precision", "coverage", "models"]


def report_quality(ensemble: Ensemble, choosers: dict[int, Chooser]) -> pd.DataFrame:
    """One row for each output. `choosers` are those of its categories."""
    layout = ensemble.layout
    rows = {layout.columns[j].name: _assess(ensemble, j, choosers.get(j)) for j in layout.outputs}
    return pd.DataFrame.from_dict(rows, "index").reindex(columns=FIELDS).rename_axis("column")


def _assess(ensemble: Ensemble, column: int, chooser: Chooser | None) -> dict[str, object]:
    holdout, kind = ensemble.holdout[column], ensemble.layout.columns[column].kind
    metric = "share wrong" if chooser else "RMSE in days" if kind == "date" else "RMSE"
    facts: dict[str, object] = {
        "type": kind,
        "cells": len(holdout.truth),
        "metric": metric,
        "models": ensemble.describe(column),
    }
    if len(holdout.truth) < FEWEST_CELLS:
        return facts | {"verdict": "too few cells to tell"}
    if chooser:
        own, usual = 1.0 * (chooser.best(holdout.estimates)[0] != holdout.truth), 1.0 * (holdout.usual != holdout.truth)
        error, baseline = own.mean(), usual.mean()
        filled = ~np.isnan(chooser.choose(holdout.estimates))
        facts |= {"precision": 1 - own[filled].mean() if filled.any() else np.nan, "coverage": filled.mean()}
    else:
        scale = ensemble.layout.scales[column]
        fills, unit = scale.restore(holdout.estimates[:, 0]), scale.spread or 1
        own, usual = np.abs(fills - holdout.truth) / unit, np.abs(holdout.usual - holdout.truth) / unit
        error, baseline = unit * np.sqrt(np.mean(own**2)), unit * np.sqrt(np.mean(usual**2))
    gain, savings = 1 - error / baseline if baseline else 0.0, usual - own
    clear = gain > SMALLEST_GAIN and savings.mean() > 2 * savings.std() / np.sqrt(len(savings))
    verdict = f"{'beats' if clear else 'no better than'} the {'mode' if chooser else 'mean'}"
    return facts | {"error": error, "baseline_error": baseline, "gain": gain, "verdict": verdict}
