"""The source and the targets as the stages see them, and which of their rows may be used for what."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from dagan_core.data.featurizing import fit_encoding, needs_fitting
from dagan_core.scoring.encoding import Encoding
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.manifest import read_manifest, write_manifest
from dagan_core.scoring.schema import Schema

UNLABELLED = -1
HELD_SHARE, TUNING_SHARE = 0.15, 0.10


@dataclass(frozen=True)
class HoldoutRows:
    """Labelled rows that no model was trained on. Copies of one row share a unit, and are resampled together."""

    rows: pd.DataFrame
    labels: np.ndarray
    units: np.ndarray


@dataclass(frozen=True)
class _Table:
    kind: ClassVar[str]

    encoding: Encoding
    rows: pd.DataFrame  # coerced
    labels: np.ndarray  # (rows,) class numbers, or UNLABELLED

    @cached_property
    def values(self) -> np.ndarray:
        """(rows, width)."""
        return self.encoding.encode(self.rows)

    def save(self, folder: Path) -> None:
        write_manifest(folder, self.kind, 1, {"encoding": self.encoding.to_dict()})
        self.rows.to_parquet(folder / "rows.parquet", write_statistics=False)
        np.save(folder / "labels.npy", self.labels)

    @classmethod
    def load(cls, folder: Path) -> Self:
        encoding = cls.load_encoding(folder)
        rows = pd.read_parquet(folder / "rows.parquet", to_pandas_kwargs={"split_blocks": True, "self_destruct": True})
        # Parquet forgets unused categories, which reading them again restores.
        for column in encoding.schema.columns:
            if column.kind == "category":
                rows[column.name] = column.to_array(column.read(rows[column.name]))
        return cls(encoding, rows, np.load(folder / "labels.npy"))

    @classmethod
    def load_encoding(cls, folder: Path) -> Encoding:
        return Encoding.from_dict(read_manifest(folder, cls.kind, 1)["encoding"])

    def _judging(self, chosen: np.ndarray) -> HoldoutRows:
        return HoldoutRows(self.rows[chosen], self.labels[chosen], np.flatnonzero(chosen))


@dataclass(frozen=True)
class Source(_Table):
    """The labelled table.

    A row's part follows from a hash of its coerced cells, so it stays the same in every version that is compared,
    and duplicates never straddle two parts. `held` rows only judge. `tuning` rows stop training early and weigh the
    classifiers. Generators and classifiers learn from the labels of `training` rows alone.
    """

    kind = "source"

    @classmethod
    def prepare(cls, frame: pd.DataFrame, schema: Schema) -> Self:
        assert schema.label is not None
        rows, labels = schema.coerce(frame).reset_index(drop=True), _read_labels(frame, schema)
        encoding = Encoding(schema)
        if needs_fitting(schema):
            training = cls(encoding, rows, labels).training
            encoding = fit_encoding(schema, rows[training], labels[training])
        if not encoding.columns:
            raise InputError(f'The source has no column to predict "{schema.label.name}" from.')
        return cls(encoding, rows, labels)

    @property
    def schema(self) -> Schema:
        return self.encoding.schema

    @property
    def classes(self) -> int:
        assert self.schema.label is not None
        return len(self.schema.label.classes)

    @cached_property
    def training(self) -> np.ndarray:
        training = (self.labels != UNLABELLED) & (self._lots >= HELD_SHARE + TUNING_SHARE)
        # A class of a few rows may have none left to learn from; it then keeps them all.
        return training | np.isin(self.labels, np.setdiff1d(np.arange(self.classes), self.labels[training]))

    @cached_property
    def holdout(self) -> np.ndarray:
        return (self.labels != UNLABELLED) & ~self.training & (self._lots < HELD_SHARE)

    @cached_property
    def tuning(self) -> np.ndarray:
        return (self.labels != UNLABELLED) & ~self.training & ~self.holdout

    @cached_property
    def _lots(self) -> np.ndarray:
        return hash_unit_interval(self.rows, self.labels)

    def decode(self, values: np.ndarray) -> pd.DataFrame:
        """A coerced frame. A text is that of the source row with the nearest scores, so a row's own comes back."""
        frame = self.encoding.decode(values)
        for name in self.encoding.texts:
            place, known = self.encoding.places[name], np.flatnonzero(self.rows[name].notna())
            observed = ~np.isnan(values[:, place]).any(1)
            nearest = KDTree(self.values[known, place]).query(values[observed, place])[1]
            frame.loc[observed, name] = self.rows[name].to_numpy()[known[nearest]]
        return frame

    def holdout_rows(self) -> HoldoutRows:
        return self._judging(self.holdout)


@dataclass(frozen=True)
class Target(_Table):
    """A table to adapt to. Of its labelled rows, if any, half train the classifier and half judge it."""

    kind = "target"

    @classmethod
    def prepare(cls, encoding: Encoding, frame: pd.DataFrame) -> Self:
        """From raw rows, and the source's encoding."""
        if frame.empty:
            raise InputError("A target has no rows.")
        schema = encoding.schema
        return cls(encoding, schema.coerce(frame).reset_index(drop=True), _read_labels(frame, schema))

    @cached_property
    def training(self) -> np.ndarray:
        labelled = self.labels != UNLABELLED
        labelled[labelled] = hash_unit_interval(self.rows[labelled], self.labels[labelled]) >= 0.5
        return labelled

    def holdout_rows(self) -> HoldoutRows:
        return self._judging((self.labels != UNLABELLED) & ~self.training)


def _read_labels(frame: pd.DataFrame, schema: Schema) -> np.ndarray:
    assert schema.label is not None
    position = schema.locate(frame).get(schema.label.name)
    return np.full(len(frame), UNLABELLED) if position is None else schema.label.encode(frame.iloc[:, position])


def hash_unit_interval(rows: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """(rows,) a number in [0, 1) for each row, from its cells alone, whatever the order of rows and columns.

    In a table of a few coarse columns most rows repeat by chance, and keeping repeats together would hold out whole
    kinds of row. There, the n-th repeat of a row and its label draws a lot of its own.
    """
    hashes = pd.util.hash_pandas_object(rows[sorted(rows.columns)], index=False).reset_index(drop=True)
    if hashes.nunique() < len(hashes) / 2:
        repeats = pd.DataFrame({"row": hashes, "repeat": hashes.groupby([hashes, labels]).cumcount()})
        hashes = pd.util.hash_pandas_object(repeats, index=False)
    return pd.util.hash_array(hashes.to_numpy()) / 2.0**64
