"""The source and the targets as the stages see them."""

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
from dagan_core.splits import Parts, split_source, split_target
from dagan_core.task import UNLABELLED, Classification, Task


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

    @property
    def schema(self) -> Schema:
        return self.encoding.schema

    @property
    def task(self) -> Task:
        assert self.schema.label is not None
        return Classification(len(self.schema.label.classes))

    @property
    def labelled(self) -> np.ndarray:
        return self.task.labelled(self.labels)

    @cached_property
    def parts(self) -> Parts:
        return (split_source if self.kind == "source" else split_target)(self.rows, self.labels, self.task)

    @cached_property
    def values(self) -> np.ndarray:
        """(rows, width)."""
        return self.encoding.encode(self.rows)

    def save(self, folder: Path) -> None:
        write_manifest(folder, self.kind, 2, {"encoding": self.encoding.to_dict()})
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
        return Encoding.from_dict(read_manifest(folder, cls.kind, 2)["encoding"])

    def holdout_rows(self) -> HoldoutRows:
        chosen = self.parts.holdout
        return HoldoutRows(self.rows[chosen], self.labels[chosen], np.flatnonzero(chosen))


@dataclass(frozen=True)
class Source(_Table):
    """The labelled table."""

    kind = "source"

    @classmethod
    def prepare(cls, frame: pd.DataFrame, schema: Schema) -> Self:
        assert schema.label is not None
        rows, labels = schema.coerce(frame).reset_index(drop=True), _read_labels(frame, schema)
        encoding = Encoding(schema)
        if needs_fitting(schema):
            training = cls(encoding, rows, labels).parts.training
            encoding = fit_encoding(schema, rows[training], labels[training])
        if not encoding.columns:
            raise InputError(f'The source has no column to predict "{schema.label.name}" from.')
        return cls(encoding, rows, labels)

    def decode(self, values: np.ndarray) -> pd.DataFrame:
        """A coerced frame. A text is that of the source row with the nearest scores, so a row's own comes back."""
        frame = self.encoding.decode(values)
        for name in self.encoding.texts:
            place, known = self.encoding.places[name], np.flatnonzero(self.rows[name].notna())
            observed = ~np.isnan(values[:, place]).any(1)
            nearest = KDTree(self.values[known, place]).query(values[observed, place])[1]
            frame.loc[observed, name] = self.rows[name].to_numpy()[known[nearest]]
        return frame


@dataclass(frozen=True)
class Target(_Table):
    """A table to adapt to. Any of its rows may have a label."""

    kind = "target"

    @classmethod
    def prepare(cls, encoding: Encoding, frame: pd.DataFrame) -> Self:
        """From raw rows, and the source's encoding."""
        if frame.empty:
            raise InputError("A target has no rows.")
        schema = encoding.schema
        return cls(encoding, schema.coerce(frame).reset_index(drop=True), _read_labels(frame, schema))


def _read_labels(frame: pd.DataFrame, schema: Schema) -> np.ndarray:
    assert schema.label is not None
    position = schema.locate(frame).get(schema.label.name)
    return np.full(len(frame), UNLABELLED) if position is None else schema.label.encode(frame.iloc[:, position])
