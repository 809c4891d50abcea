"""Writing estimates into a table's gaps, and accounting for every gap that is left."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dagan_core.imputation.choice import Chooser
from dagan_core.imputation.combinations import code_values
from dagan_core.imputation.draws import draw_fills
from dagan_core.imputation.ensemble import Ensemble
from dagan_core.imputation.label_shift import SIGNIFICANCE, shift_p_value, shift_weights
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote
from dagan_core.scoring.parsing.headers import list_names
from dagan_core.scoring.schema import Column
from dagan_core.tables.spelling import fill_cells

UNUSUAL_GAPS = 0.3  # an input that is missing this much more often than in validation voids the promised precision
FEWEST_TO_COMPARE = 20


class ImputationWarning(UserWarning):
    """Gaps were left, or were filled less well than was asked."""


@dataclass(frozen=True)
class Filling:
    """The filled `table`.

    `columns` has a row for each column with gaps that was to be filled: its `gaps`, how many were `filled`, and
    whether a `label_shift` was detected. `notes` say what a user should know, each about one column. `cells` is
    true for each cell of those columns that was filled.
    """

    table: pd.DataFrame
    columns: pd.DataFrame
    notes: list[str]
    cells: pd.DataFrame


def fill_table(ensemble: Ensemble, table: pd.DataFrame, choosers: dict[int, Chooser], correct_shift: bool) -> Filling:
    """With each gap's best fill."""
    rows = _coerce(ensemble, table)
    fills, shifted = _estimate(ensemble, rows, choosers)
    if correct_shift and shifted:
        choosers = {j: replace(each, shift=shifted.get(j, each.shift)) for j, each in choosers.items()}
        fills = _estimate(ensemble, rows, choosers)[0]
    filling = _write(ensemble, table, rows, fills, shifted)
    for position in (j for j in fills if j in choosers and rows.columns[j] in filling.columns.index):
        if choosers[position].min_precision is None:
            continue
        lacking, uncorrected = rows[rows.iloc[:, position].isna().to_numpy()], position in shifted and not correct_shift
        filling.notes.extend(_precision_notes(ensemble, position, choosers[position], lacking, uncorrected))
        if np.isnan(fills[position]).all() and np.isfinite(choosers[position].threshold):
            name = quote(rows.columns[position])
            filling.notes.append(f"Column {name} keeps its {len(lacking):,} gaps: no cell meets the precision.")
    return filling


def draw_tables(
    ensemble: Ensemble,
    table: pd.DataFrame,
    choosers: dict[int, Chooser],
    correct_shift: bool,
    draws: int,
    random: np.random.Generator,
) -> list[Filling]:
    """With fills drawn at random."""
    rows = _coerce(ensemble, table)
    shifted = _estimate(ensemble, rows, choosers)[1]
    shifts = {j: each.shift for j, each in choosers.items()} | (shifted if correct_shift else {})
    fills = dict(sorted(draw_fills(ensemble, rows, shifts, draws, random).items()))
    return [_write(ensemble, table, rows, {j: each[n] for j, each in fills.items()}, shifted) for n in range(draws)]


def _coerce(ensemble: Ensemble, table: pd.DataFrame) -> pd.DataFrame:
    request = ensemble.layout.request
    if request.schema.locate(table).keys().isdisjoint(request.outputs):
        raise InputError(f"the table lacks {list_names(request.outputs)}. Add what is to be filled as an empty column.")
    return request.schema.coerce(table)


def _write(
    ensemble: Ensemble, table: pd.DataFrame, rows: pd.DataFrame, fills: dict[int, np.ndarray], shifted: Container[int]
) -> Filling:
    layout, request = ensemble.layout, ensemble.layout.request
    places, filled, counts, written = request.schema.locate(table), table.copy(deep=False), {}, {}
    absent = [name for name in request.outputs if name not in places]
    notes = [f"Column {quote(name)} is not in the table; add it, empty, to have it filled." for name in absent]
    for position, numbers in fills.items():
        column = layout.columns[position]
        if (place := places.get(column.name)) is None:
            continue
        cells = table.iloc[:, place]
        fresh = fill_cells(column, cells, layout.decode(position, numbers).set_axis(cells.index))
        # A column of nothing but gaps does not show that its codes are numbers.
        filled.isetitem(place, pd.to_numeric(fresh) if column.name in request.coded and cells.isna().all() else fresh)
        written[cells.name] = ~np.isnan(numbers)
        gaps = int(rows.iloc[:, position].isna().sum())
        counts[column.name] = (gaps, int(written[cells.name].sum()), position in shifted)
    for name, gaps_left, reason in _unfilled(ensemble, table):
        counts[name] = (gaps_left, 0, False)
        notes.append(f"Column {quote(name)} keeps its {gaps_left:,} gaps: {reason}.")
    summary = pd.DataFrame.from_dict(counts, "index", columns=["gaps", "filled", "label_shift"]).rename_axis("column")
    return Filling(filled, summary, notes, pd.DataFrame(written, table.index, dtype=bool))


def _estimate(
    ensemble: Ensemble, rows: pd.DataFrame, choosers: dict[int, Chooser]
) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
    """(rows,) the fills of each column with gaps, NaN elsewhere; and the class weights of those that have shifted."""
    layout, codes = ensemble.layout, ensemble.combinations.read(ensemble.layout, rows)
    fills: dict[int, np.ndarray] = defaultdict(lambda: np.full(len(rows), np.nan))
    predicted = {j: np.zeros(layout.classes[j]) for j in choosers}
    sums = {j: np.zeros(layout.classes[j]) for j in choosers}
    for column, gaps, estimates in ensemble.estimate_gaps(rows):
        permitted = ensemble.combinations.permitted(column, codes, gaps)
        if column in choosers:
            fills[column][gaps] = choosers[column].choose(estimates, permitted)
            predicted[column] += np.bincount(estimates.argmax(1), minlength=estimates.shape[1])
            sums[column] += estimates.sum(0)
        else:
            fills[column][gaps] = layout.scales[column].restore(estimates[:, 0], permitted)
        if column in codes:
            codes[column][gaps] = code_values(layout, column, fills[column][gaps])
    shifted = {}
    for column, counted in predicted.items():
        holdout, gaps_seen = ensemble.class_tallies[column], int(counted.sum())
        if shift_p_value(holdout.likeliest_counts, counted) < SIGNIFICANCE:
            shifted[column] = shift_weights(holdout, sums[column] / gaps_seen, gaps_seen)
    return dict(sorted(fills.items())), shifted


def _precision_notes(
    ensemble: Ensemble, column: int, chooser: Chooser, rows: pd.DataFrame, shifted: bool
) -> Iterable[str]:
    """Why `min_precision` left all of these rows' cells missing, or may not hold for them."""
    name, holdout = quote(rows.columns[column]), chooser.holdout
    if np.isinf(chooser.threshold):
        right = chooser.held_out()[1].sum()
        yield (
            f"Column {name} keeps its {len(rows):,} gaps: no cell can be filled with a precision of "
            f"{chooser.min_precision:g}. Of {holdout.cells:,} held-out cells {right:,} were right, and even the "
            "surest do not show that precision. Lower min_precision, or train on more rows."
        )
        return
    excess = rows.isna().mean().to_numpy() - holdout.gap_rates
    lacking = rows.columns[(excess > UNUSUAL_GAPS) & ensemble.layout.readable].tolist()
    if lacking and len(rows) >= FEWEST_TO_COMPARE:
        yield (
            f"The precision of column {name} may be lower than promised: these rows lack {list_names(lacking)} far "
            "more often than the training rows did. Train with inputs that they have."
        )
    elif shifted:
        yield (
            f"The precision of column {name} may be lower than promised: its classes are mixed otherwise in these rows "
            "than in the training rows. Consider correct_label_shift."
        )


def _unfilled(ensemble: Ensemble, table: pd.DataFrame) -> Iterable[tuple[str, int, str]]:
    """Where every column was asked for: those with gaps that have no model, their gaps, and the reason."""
    request = ensemble.layout.request
    if request.named:
        return
    outputs = set(request.outputs)
    known = {place: name for name, place in request.schema.locate(table).items()}
    for place, (found, cells) in enumerate(table.items()):
        name = known.get(place, str(found))
        if name not in outputs and (gaps := int(pd.isna(Column(name, "text").read(cells).values).sum())):
            yield name, gaps, request.skipped.get(name, "the imputer was not trained on it")
