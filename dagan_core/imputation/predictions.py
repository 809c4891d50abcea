"""More than one value for a cell: probabilities, candidates, intervals, and the mix of classes."""

import numpy as np
import pandas as pd

from dagan_core.imputation.calibration import interval_width
from dagan_core.imputation.ensemble import Ensemble
from dagan_core.imputation.label_shift import LabelShift, reweigh, shift_p_value, shift_weights
from dagan_core.imputation.layout import Layout
from dagan_core.imputation.tallies import SMALLEST_DEVIATION
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote


def probabilities(ensemble: Ensemble, rows: pd.DataFrame, column: int, correct_shift: bool) -> pd.DataFrame:
    """For coerced rows, with a column for each class."""
    names, found = _class_names(ensemble.layout, column), ensemble.estimate_column(rows, column)
    if correct_shift and (shift := _compare(ensemble, found, column)).detected:
        found = reweigh(found, shift.classes["weight"].to_numpy())
    return pd.DataFrame(found, rows.index, names)


def top_candidates(proba: pd.DataFrame, k: int) -> pd.DataFrame:
    if k < 1:
        raise InputError(f"k must be at least 1, not {k}.")
    order, columns = np.argsort(-proba.to_numpy(), 1, kind="stable")[:, :k], {}
    for rank, classes in enumerate(order.T, 1):
        columns[f"candidate_{rank}"] = proba.columns[classes]
        columns[f"probability_{rank}"] = proba.to_numpy()[np.arange(len(proba)), classes]
    return pd.DataFrame(columns).set_axis(proba.index)


def intervals(ensemble: Ensemble, rows: pd.DataFrame, column: int, coverage: float) -> pd.DataFrame:
    layout = ensemble.layout
    name, scale = quote(layout.columns[column].name), layout.scales.get(column)
    if scale is None:
        raise InputError(f"column {name} is a category, which has no interval. Use predict_top_k.")
    if not 0 < coverage < 1:
        raise InputError(f"coverage must lie between 0 and 1, not {coverage}.")
    misses = ensemble.miss_tallies[column].misses.repeat(ensemble.miss_tallies[column].counts)
    width = interval_width(misses, coverage)
    if np.isinf(width):
        raise InputError(f"column {name} has {len(misses)} held-out cells, too few to show a coverage of {coverage:g}.")
    mean, deviation = ensemble.estimate_column(rows, column).T
    reach = width * deviation.clip(SMALLEST_DEVIATION)
    ends = {"estimate": mean, "low": mean - reach, "high": mean + reach}
    cells = {end: layout.decode(column, scale.restore(at)) for end, at in ends.items()}
    return pd.DataFrame(cells).set_axis(rows.index)


def label_shift(ensemble: Ensemble, rows: pd.DataFrame, column: int) -> LabelShift:
    _class_names(ensemble.layout, column)
    if not len(rows) or not ensemble.class_tallies[column].cells:
        raise InputError("a label shift is measured between some rows and the held-out ones, and there are none.")
    return _compare(ensemble, ensemble.estimate_column(rows, column), column)


def _compare(ensemble: Ensemble, found: np.ndarray, column: int) -> LabelShift:
    holdout, classes = ensemble.class_tallies[column], found.shape[1]
    if not len(found) or not holdout.cells:
        return LabelShift(1.0, pd.DataFrame())
    predicted = holdout.likeliest_counts, np.bincount(found.argmax(1), minlength=classes)
    shares, weights = holdout.true_counts / holdout.cells, shift_weights(holdout, found.mean(0), len(found))
    table = {"training_share": shares, "estimated_share": shares * weights, "weight": weights}
    return LabelShift(shift_p_value(*predicted), pd.DataFrame(table, _class_names(ensemble.layout, column)))


def _class_names(layout: Layout, column: int) -> pd.Index:
    """In the type that the training table held."""
    described = layout.columns[column]
    if not layout.classes[column]:
        raise InputError(
            f"column {quote(described.name)} is a {described.kind}, without classes. Use predict_interval."
        )
    names = layout.decode(column, np.arange(layout.classes[column]))
    if described.name in layout.request.coded:
        return pd.Index(pd.to_numeric(names, errors="coerce"), name=described.name)
    return pd.Index(names.astype({"boolean": bool, "number": int}.get(described.kind, "str")), name=described.name)
