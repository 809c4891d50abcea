"""Whether a new imputer is no worse than the champion, on cells that neither was trained on."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from dagan_core.imputation.ensemble import Ensemble
from dagan_core.imputation.folds import NO_FOLD
from dagan_core.imputation.problem import in_passes
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote
from dagan_core.scoring.parsing.headers import list_names

FEWEST_CELLS = 20
MOST_ROWS = 5_000  # a time limit
LARGEST_LOSS = 25  # five standard deviations, so that one wild cell does not decide
# One column may not lose more than this share of the mean's or the mode's error, at this many standard errors.
MOST_COLUMN_LOSS, SURE = 0.05, 3


class Verdict(NamedTuple):
    """The `reason` quotes no cell."""

    outcome: Literal["first", "no worse", "worse", "inconclusive"]
    reason: str

    @classmethod
    def incomparable(cls, cause: str) -> "Verdict":
        return cls("inconclusive", f"It cannot be compared with the champion, {cause}.")


def compare(candidate: Ensemble, champion: Ensemble, table: pd.DataFrame) -> Verdict:
    """On the raw `table` that the candidate was fitted to, whatever the champion was fitted to.

    Each cell is estimated by the models of the fold that held its person out, or would have.
    """
    if champion.folds is None:
        return Verdict.incomparable("which is of an earlier format and does not say which rows it saw")
    names = champion.layout.request.outputs
    if dropped := [name for name in names if name not in candidate.layout.request.outputs]:
        return Verdict.incomparable(f"which also fills {list_names(dropped)}")
    try:
        sides = [_Side.of(ensemble, table) for ensemble in (candidate, champion)]
    except InputError:
        return Verdict.incomparable("which cannot read this table")
    unseen = np.flatnonzero((sides[0].fold != NO_FOLD) & (sides[1].fold != NO_FOLD))
    unseen = unseen[np.argsort(sides[0].drawn[unseen], kind="stable")[:MOST_ROWS]]
    new, old = (side.fill(unseen, names) for side in sides)
    changes = pd.DataFrame({name: _change(sides, name, unseen, new[name], old[name]) for name in names})
    if (cells := int(changes.count().sum())) < FEWEST_CELLS:
        return Verdict.incomparable(f"since only {cells} cells were held out from both, and it takes {FEWEST_CELLS}")

    overall = float(changes.mean().mean())
    summary = f"On {cells:,} cells that neither saw, its loss is " + (
        f"{'above' if overall > 0 else 'below'} the champion's by {abs(overall):.2%} of the mean's or mode's"
        if abs(overall) > 1e-9
        else "the champion's"
    )
    if overall > 1e-9:
        return Verdict("worse", f"{summary}.")
    by_person = changes.groupby(sides[0].drawn[unseen]).mean()
    surely_lost = (by_person.mean() - SURE * by_person.sem()).fillna(0)
    if surely_lost.max() > MOST_COLUMN_LOSS:
        return Verdict("worse", f"{summary}, but it is surely worse in column {quote(surely_lost.idxmax())}.")
    return Verdict("no worse", f"{summary}.")


class _Side(NamedTuple):
    """One imputer, with the table as it reads it."""

    ensemble: Ensemble
    rows: pd.DataFrame
    drawn: np.ndarray  # (rows,) from its lottery
    fold: np.ndarray  # (rows,)

    @classmethod
    def of(cls, ensemble: Ensemble, table: pd.DataFrame) -> "_Side":
        assert ensemble.folds
        schema = ensemble.layout.request.schema
        if absent := schema.absent(table):
            raise InputError(f"the table lacks {list_names(absent)}.")  # its rows would be drawn into other folds
        rows = schema.coerce(table)
        drawn = ensemble.folds.lottery(schema, table, rows)
        return cls(ensemble, rows, drawn, ensemble.folds.outer(drawn))

    def position(self, name: str) -> int:
        return self.ensemble.layout.request.schema.names.index(name)

    def truth(self, name: str, rows: np.ndarray) -> np.ndarray:
        return self.ensemble.layout.numbers(self.rows.iloc[rows, :], self.position(name))

    def fill(self, rows: np.ndarray, names: list[str]) -> dict[str, np.ndarray]:
        """(rows,) for each named column, the class or number that would be written if the cell were missing."""
        layout, fills = self.ensemble.layout, {name: np.full(len(rows), np.nan) for name in names}
        for fold in np.unique(self.fold[rows]):
            models = self.ensemble.without_fold(int(fold))
            for part in models.pieces(np.flatnonzero(self.fold[rows] == fold)):
                inputs = layout.encode(self.rows.iloc[rows[part]])
                for group in in_passes([self.position(name) for name in names]):
                    hidden = inputs.hide(np.isin(np.arange(len(layout.columns)), group))
                    for j, found in models.predict(hidden, dict.fromkeys(group, np.arange(len(part)))).items():
                        scale = layout.scales.get(j)
                        best = scale.restore(found[:, 0]) if scale else found[:, : layout.fillable(j)].argmax(1)
                        fills[layout.columns[j].name][part] = best
        return fills


def _change(sides: list[_Side], name: str, rows: np.ndarray, new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """(rows,) the candidate's loss less the champion's, as a share of the mean's or mode's. NaN for a gap."""
    truths = np.array([side.truth(name, rows) for side in sides])
    observed, layouts = ~np.isnan(truths).any(0), [side.ensemble.layout for side in sides]
    if not observed.any():
        return np.full(len(rows), np.nan)
    if all(side.position(name) in layout.scales for side, layout in zip(sides, layouts, strict=True)):
        spread = layouts[0].scales[sides[0].position(name)].spread or 1
        losses = np.abs((np.array([new, old]) - truths) / spread).clip(max=np.sqrt(LARGEST_LOSS)) ** 2
    else:
        by_the_mode = 1 - np.unique(truths[0, observed], return_counts=True)[1].max() / observed.sum()
        losses = (np.array([new, old]) != truths) / max(by_the_mode, 1 / observed.sum())
    return np.where(observed, losses[0] - losses[1], np.nan)
