"""The fitted models with their blends and their held-out tallies: everything that an imputer stores."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from dagan_core.imputation.blend import Blend, fit_blends
from dagan_core.imputation.combinations import Combinations
from dagan_core.imputation.featurizers import Featurizer
from dagan_core.imputation.folds import Folds, Lottery
from dagan_core.imputation.layout import Inputs, Layout
from dagan_core.imputation.members.baseline import Baseline
from dagan_core.imputation.members.mixture import Mixtures
from dagan_core.imputation.members.network import Networks
from dagan_core.imputation.members.stack import Stack
from dagan_core.imputation.problem import Estimates, Fit, Member, Problem, Wanted
from dagan_core.imputation.tallies import ClassTally, MissTally
from dagan_core.scoring.manifest import read_manifest, write_manifest

MEMBERS: dict[str, type[Member]] = {member.kind: member for member in (Baseline, Mixtures, Networks, Stack)}
CELLS_AT_ONCE, MOST_ROWS_AT_ONCE, MOST_TALLIED_CELLS = 4_000_000, 16_384, 2_000_000  # memory limits
FORMAT = 3  # earlier ones held each held-out cell


@dataclass(frozen=True)
class Ensemble:
    layout: Layout
    members: dict[int, Member]
    blends: dict[int, Blend]
    class_tallies: dict[int, ClassTally]
    miss_tallies: dict[int, MissTally]
    people_seen: dict[int, int]  # how many had each output in training
    combinations: Combinations
    folds: Folds | None  # None in format 1

    @classmethod
    def assemble(cls, problem: Problem, fits: list[Fit], rows: pd.DataFrame, folds: Folds) -> Self:
        """From the coerced `rows` of `problem`, and fits of which the first is the baseline."""
        layout, blends, classes, misses = problem.layout, fit_blends(problem, fits), {}, {}
        for column, blend in blends.items():
            chosen = problem.holdout(column)
            every = len(chosen) * max(layout.classes[column], 2) // MOST_TALLIED_CELLS + 1
            estimates = blend({number: fits[number].holdout[column][:, ::every] for number in blend.weights})
            chosen, usual = chosen[::every], fits[0].holdout[column][0, ::every]
            truth = layout.numbers(rows, column)[chosen]
            if scale := layout.scales.get(column):
                misses[column] = MissTally.of_cells(estimates, truth, scale.restore(usual[:, 0]), scale).in_bands()
            else:
                missing = ~problem.inputs.observed[chosen] | problem.hidden([column], chosen)
                gap_rates = (missing.sum(0) / max(len(chosen), 1)).round(2)
                classes[column] = ClassTally.of_cells(
                    estimates, truth.astype(int), usual.argmax(1), gap_rates
                ).in_bands()
        members = {number: fits[number].member for number in sorted({n for b in blends.values() for n in b.weights})}
        seen = {j: len(pd.unique(problem.people.numbers[problem.inputs.observed[:, j]])) for j in blends}
        return cls(
            layout, members, blends, classes, misses, seen, Combinations.fit(layout, rows, problem.people), folds
        )

    def without_fold(self, fold: int) -> Self:
        """The models that were not trained on the rows that a fold holds out."""
        if not (self.folds and self.folds.cross_validated):
            return self
        return replace(self, members={number: member.without_fold(fold) for number, member in self.members.items()})

    def estimate_gaps(self, rows: pd.DataFrame) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For coerced rows, in pieces and in `fill_order`: a column, the places of some gaps, and their estimates."""
        missing = rows.isna().to_numpy()
        for part in self.pieces(np.flatnonzero(missing[:, self.layout.outputs].any(1))):
            wanted = {j: found for j in self.layout.fill_order if len(found := np.flatnonzero(missing[part, j]))}
            inputs = self.layout.encode(rows.iloc[part]).hide(missing[part])
            for column, estimates in self.predict(inputs, wanted).items():
                yield column, part[wanted[column]], estimates

    def estimate_column(self, rows: pd.DataFrame, column: int) -> np.ndarray:
        """(rows, width) for every coerced row, as if its cell in `column` were missing."""
        hidden, found = np.arange(rows.shape[1]) == column, [np.empty((0, self.layout.classes[column] or 2))]
        for part in self.pieces(np.arange(len(rows))):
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

    def pieces(self, rows: np.ndarray) -> list[np.ndarray]:
        """`rows`, in parts that are small enough to estimate at once."""
        size = min(MOST_ROWS_AT_ONCE, CELLS_AT_ONCE // int(np.maximum(self.layout.classes, 8).sum()) + 1)
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def save(self, folder: Path) -> None:
        """In place of any imputer that `folder` holds, whose files could otherwise keep its people."""
        if (folder / "ensemble.json").is_file():
            for stale in folder.glob("member-[0-9]*/"):
                shutil.rmtree(stale)
            for stale in folder.glob("held-[0-9]*.npz"):
                stale.unlink()
        stored = {
            "layout": self.layout.to_dict(),
            "members": {number: member.kind for number, member in self.members.items()},
            "blends": {j: {"weights": b.weights, "sharpness": b.inverse_temperature} for j, b in self.blends.items()},
            "people_seen": self.people_seen,
            "combinations": self.combinations.to_dict(),
            "folds": self.folds and asdict(self.folds),
        }
        write_manifest(folder, "ensemble", FORMAT, stored)
        for number, member in self.members.items():
            member.save(folder / f"member-{number}")
        tallies = (self.class_tallies | self.miss_tallies).items()
        arrays = {f"{column}-{name}": array for column, tally in tallies for name, array in tally._asdict().items()}
        np.savez_compressed(folder / "tallies.npz", **arrays)

    @classmethod
    def load(cls, folder: Path, featurizers: Sequence[type[Featurizer]]) -> Self:
        stored = read_manifest(folder, "ensemble", FORMAT)
        layout = Layout.from_dict(stored["layout"], featurizers)
        members = {int(n): MEMBERS[kind].load(folder / f"member-{int(n)}") for n, kind in stored["members"].items()}
        blends = {
            int(column): Blend({int(n): each for n, each in blend["weights"].items()}, blend["sharpness"])
            for column, blend in stored["blends"].items()
        }
        if "folds" not in stored:
            return cls(layout, members, blends, *_tally_held_cells(folder, layout), Combinations({}), None)
        with np.load(folder / "tallies.npz") as arrays:
            classes = {
                j: ClassTally(*(arrays[f"{j}-{n}"] for n in ClassTally._fields)) for j in blends if layout.classes[j]
            }
            misses = {
                j: MissTally(*(arrays[f"{j}-{n}"] for n in MissTally._fields)) for j in blends if j not in classes
            }
        seen = {int(column): count for column, count in stored["people_seen"].items()}
        folds = stored["folds"] and Folds(**stored["folds"] | {"lottery": Lottery(**stored["folds"]["lottery"])})
        return cls(
            layout, members, blends, classes, misses, seen, Combinations.from_dict(stored["combinations"]), folds
        )


def _tally_held_cells(
    folder: Path, layout: Layout
) -> tuple[dict[int, ClassTally], dict[int, MissTally], dict[int, int]]:
    """From the files of format 1, cell by cell, so that its thresholds and intervals stay exactly as they were."""
    classes, misses, seen = {}, {}, {}
    for column in layout.outputs:
        with np.load(folder / f"held-{column}.npz") as held:
            cells, seen[column] = (held["estimates"], held["truth"], held["usual"]), len(held["truth"])
            if scale := layout.scales.get(column):
                misses[column] = MissTally.of_cells(cells[0], cells[1], cells[2], scale)
            else:
                classes[column] = ClassTally.of_cells(cells[0], cells[1], cells[2], held["gap_rates"])
    return classes, misses, seen
