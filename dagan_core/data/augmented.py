"""The source, completed and masked again like one target."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from dagan_core.data.datasets import HoldoutRows, Source
from dagan_core.scoring.encoding import MOST_LEVELS
from dagan_core.scoring.manifest import read_manifest, write_manifest
from dagan_core.scoring.schema import Column


@dataclass(frozen=True)
class Augmented:
    """Copies of source rows. A cell is the source's own, a gap, or invented where the source has a gap.

    The labels of rows that do not train were hidden from the generators' training; see `generators.label_leak`.
    """

    values: np.ndarray  # (copies, rows, width)
    origins: np.ndarray  # (rows,) positions in the source; a large source is sampled
    two_sample_auc: float  # how well these rows are told from the target's; 0.5 is not at all
    invented_share: float  # of the observed cells

    def part(self, chosen: np.ndarray, copies: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The values and origins, copy after copy, of the source rows marked in `chosen`."""
        values = self.values[:copies, chosen[self.origins]]
        return values.reshape(-1, values.shape[2]), np.tile(self.origins[chosen[self.origins]], len(values))

    def holdout_rows(self, source: Source) -> HoldoutRows:
        values, origins = self.part(source.parts.holdout)
        return HoldoutRows(source.decode(values), source.labels[origins], origins)

    def frame(self, source: Source) -> pd.DataFrame:
        """One copy with its labels. Cells that the source observes are its own, even where encoding merges them."""
        assert source.schema.label is not None
        decoded, original = source.decode(self.values[0]), source.rows.iloc[self.origins].reset_index(drop=True)
        frame = decoded.copy()
        for name, cells in original.items():
            own = (cells.notna() & decoded[name].notna()).to_numpy()
            invented = _with_rare_values(source.schema[str(name)], decoded[name][~own], cells)
            frame[name] = pd.concat([cells[own], invented]).sort_index()
        labels, labelled = source.labels[self.origins], source.labelled[self.origins]
        classes = pd.Series(source.schema.label.classes).convert_dtypes()
        frame[source.schema.label.name] = classes.take(labels).reset_index(drop=True).where(labelled)
        return frame

    def save(self, folder: Path) -> None:
        scores = {"two_sample_auc": self.two_sample_auc, "invented_share": self.invented_share}
        write_manifest(folder, "augmented", 1, scores)
        np.savez(folder / "copies.npz", values=self.values, origins=self.origins)

    @classmethod
    def load(cls, folder: Path) -> Self:
        scores = read_manifest(folder, "augmented", 1)
        with np.load(folder / "copies.npz") as arrays:
            return cls(arrays["values"], arrays["origins"], **scores)


def _with_rare_values(column: Column, invented: pd.Series, cells: pd.Series) -> pd.Series:
    """The `invented` cells, with values drawn from the source's rare `cells` in place of the code that those share."""
    if column.kind != "category":
        return invented
    listed = min(len(column.levels), MOST_LEVELS)
    rare, shared = cells[cells.cat.codes >= listed], invented.cat.codes >= listed
    if rare.empty or not shared.any():
        return invented
    values = invented.astype("str")
    values[shared] = rare.sample(shared.sum(), replace=True, random_state=0).to_numpy()
    return values
