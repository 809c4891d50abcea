"""The fitted models with their blends and their held-out record: everything that an imputer stores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from dagan_core.imputation.blend import Blend, fit_blends
from dagan_core.imputation.featurizers import Featurizer
from dagan_core.imputation.layout import Inputs, Layout
from dagan_core.imputation.members.baseline import Baseline
from dagan_core.imputation.members.mixture import Mixtures
from dagan_core.imputation.members.network import Networks
from dagan_core.imputation.members.stack import Stack
from dagan_core.imputation.problem import Estimates, Fit, Member, Problem, Wanted
from dagan_core.scoring.encoding import encode_cells
from dagan_core.scoring.manifest import read_manifest, write_manifest

MEMBERS: dict[str, type[Member]] = {member.kind: member for member in (Baseline, Mixtures, Networks, Stack)}
CELLS_AT_ONCE, MOST_ROWS_AT_ONCE, MOST_STORED_CELLS = 4_000_000, 16_384, 2_000_000  # memory limits


class HoldoutCells(NamedTuple):
    """One column's held-out cells."""

    estimates: np.ndarray  # (cells, width) by the blend
    truth: np.ndarray  # (cells,) a class, or a number in the column's own unit
    usual: np.ndarray  # (cells,) the mode or the mean, likewise
    gap_rates: np.ndarray  # (columns,) how often each input was missing beside them


@dataclass(frozen=True)
class Ensemble:
    layout: Layout
    members: dict[int, Member]
    blends: dict[int, Blend]
    holdout: dict[int, HoldoutCells]

    @classmethod
    def assemble(cls, problem: Problem, fits: list[Fit], rows: pd.DataFrame) -> Self:
        """From the coerced `rows` of `problem`, and fits of which the first is the baseline."""
        layout, blends, holdout = problem.layout, fit_blends(problem, fits), {}
        for column, blend in blends.items():
            chosen = problem.holdout(column)
            every = len(chosen) * max(layout.classes[column], 2) // MOST_STORED_CELLS + 1
            estimates = blend({number: fits[number].holdout[column][:, ::every] for number in blend.weights})
            chosen, usual = chosen[::every], fits[0].holdout[column][0, ::every]
            missing = ~problem.inputs.observed[chosen] | problem.hidden([column], chosen)
            if scale := layout.scales.get(column):
                truth = encode_cells(layout.columns[column], rows.iloc[chosen, column])
                usual = scale.restore(usual[:, 0])
            else:
                truth, usual = problem.inputs.values[chosen, column].astype(int), usual.argmax(1)
            holdout[column] = HoldoutCells(estimates, truth, usual, missing.sum(0) / max(len(chosen), 1))
        used = sorted({number for blend in blends.values() for number in blend.weights})
        return cls(layout, {number: fits[number].member for number in used}, blends, holdout)

    def estimate_gaps(self, rows: pd.DataFrame) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For coerced rows, in pieces: a column, the positions of some of its gaps, and their estimates."""
        missing = rows.isna().to_numpy()
        for part in self._pieces(np.flatnonzero(missing[:, self.layout.outputs].any(1))):
            wanted = {j: found for j in self.layout.outputs if len(found := np.flatnonzero(missing[part, j]))}
            inputs = self.layout.encode(rows.iloc[part]).hide(missing[part])
            for column, estimates in self.predict(inputs, wanted).items():
                yield column, part[wanted[column]], estimates

    def estimate_column(self, rows: pd.DataFrame, column: int) -> np.ndarray:
        """(rows, width) for every coerced row, as if its cell in `column` were missing."""
        hidden, found = np.arange(rows.shape[1]) == column, [self.holdout[column].estimates[:0]]
        for part in self._pieces(np.arange(len(rows))):
            inputs = self.layout.encode(rows.iloc[part]).hide(hidden)
            found.append(self.predict(inputs, {column: np.arange(len(part))})[column])
        return np.concatenate(found)

    def predict(self, inputs: Inputs, wanted: Wanted) -> dict[int, np.ndarray]:
        """(rows, width) for each wanted column, whose cells must be hidden in `inputs`."""
        found: dict[int, Estimates] = {}
        for number, member in self.members.items():
            if asked := {column: rows for column, rows in wanted.items() if number in self.blends[column].weights}:
                found[number] = member.predict(inputs, asked)
        return {j: self.blends[j]({number: found[number][j] for number in self.blends[j].weights}) for j in wanted}

    def describe(self, column: int) -> str:
        """The models behind a column, with their weights."""
        shares: dict[str, float] = {}
        for number, weights in self.blends[column].weights.items():
            for view, weight in zip(self.members[number].views, weights, strict=True):
                shares[view] = shares.get(view, 0) + weight
        ranked = sorted(shares.items(), key=lambda share: -share[1])
        return ", ".join(f"{view} {weight:.0%}" for view, weight in ranked if weight)

    def save(self, folder: Path) -> None:
        kinds = {number: member.kind for number, member in self.members.items()}
        blends = {j: {"weights": b.weights, "sharpness": b.inverse_temperature} for j, b in self.blends.items()}
        write_manifest(folder, "ensemble", 2, {"layout": self.layout.to_dict(), "members": kinds, "blends": blends})
        for number, member in self.members.items():
            member.save(folder / f"member-{number}")
        for column, holdout in self.holdout.items():
            np.savez_compressed(folder / f"held-{column}.npz", **holdout._asdict())

    @classmethod
    def load(cls, folder: Path, featurizers: Sequence[type[Featurizer]]) -> Self:
        stored, blends, holdout = read_manifest(folder, "ensemble", 2), {}, {}
        for column, blend in stored["blends"].items():
            blends[int(column)] = Blend({int(n): each for n, each in blend["weights"].items()}, blend["sharpness"])
            with np.load(folder / f"held-{int(column)}.npz") as arrays:
                holdout[int(column)] = HoldoutCells(**arrays)
        members = {int(n): MEMBERS[kind].load(folder / f"member-{int(n)}") for n, kind in stored["members"].items()}
        return cls(Layout.from_dict(stored["layout"], featurizers), members, blends, holdout)

    def _pieces(self, rows: np.ndarray) -> list[np.ndarray]:
        size = min(MOST_ROWS_AT_ONCE, CELLS_AT_ONCE // int(np.maximum(self.layout.classes, 8).sum()) + 1)
        return [rows[start : start + size] for start in range(0, len(rows), size)]
