"""The source and the targets as the stages see them."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from dagan_core.data.duplicates import find_copies
from dagan_core.data.featurizing import fit_encoding
from dagan_core.data.label_screening import screen_labels
from dagan_core.data.split_rule import SplitRule
from dagan_core.scoring.encoding import Encoding
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.manifest import read_manifest, write_manifest
from dagan_core.scoring.parsing.keys import read_keys
from dagan_core.scoring.schema import Column, Schema
from dagan_core.splits import Parts, among, hash_keys, hash_rows, is_coarse, people_of, split_source, split_target
from dagan_core.task import UNLABELLED, Classification, Task


@dataclass(frozen=True)
class HoldoutRows:
    """Labelled rows that no model was trained on. One person's rows and their copies share a unit."""

    rows: pd.DataFrame
    labels: np.ndarray
    units: np.ndarray


@dataclass(frozen=True)
class _Table:
    kind: ClassVar[str]

    encoding: Encoding
    rows: pd.DataFrame  # coerced
    labels: np.ndarray  # (rows,) class numbers, or UNLABELLED
    groups: np.ndarray | None = None  # (rows,) hashes of the keys that say whose each row is
    ids: np.ndarray | None = None  # (rows,) hashes of the keys that name each row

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
    def values(self) -> np.ndarray:
        """(rows, width)."""
        return self.encoding.encode(self.rows)

    def save(self, folder: Path) -> None:
        write_manifest(folder, self.kind, 2, {"encoding": self.encoding.to_dict(), **self._notes()})
        self.rows.to_parquet(folder / "rows.parquet", write_statistics=False)
        for each in fields(self):
            if isinstance(array := getattr(self, each.name), np.ndarray):
                np.save(folder / f"{each.name}.npy", array)

    def _notes(self) -> dict[str, Any]:
        """The fields that are not arrays, as JSON values."""
        raise NotImplementedError

    @classmethod
    def load(cls, folder: Path) -> Self:
        notes = read_manifest(folder, cls.kind, 2)
        encoding = Encoding.from_dict(notes.pop("encoding"))
        rows = pd.read_parquet(folder / "rows.parquet", to_pandas_kwargs={"split_blocks": True, "self_destruct": True})
        # Parquet forgets unused categories, which reading them again restores.
        for column in encoding.schema.columns:
            if column.kind == "category":
                rows[column.name] = column.to_array(column.read(rows[column.name]))
        arrays = {each.name: np.load(file) for each in fields(cls) if (file := folder / f"{each.name}.npy").exists()}
        return cls(encoding, rows, **arrays, **notes)

    @classmethod
    def load_encoding(cls, folder: Path) -> Encoding:
        return Encoding.from_dict(read_manifest(folder, cls.kind, 2)["encoding"])


@dataclass(frozen=True)
class Source(_Table):
    """The labelled table, with each row once."""

    kind = "source"

    positions: np.ndarray | None = None  # (rows,) in the raw table, which may also hold copies of them
    assigned: np.ndarray | None = None  # (3, rows) the masks of `parts`
    rule: dict[str, Any] | None = None  # the `SplitRule` that assigned them

    @classmethod
    def prepare(
        cls, frame: pd.DataFrame, schema: Schema, groups: Any = None, inherited: SplitRule | None = None
    ) -> Self:
        """From raw rows. `groups` has a key for each row's person. `inherited` is the rule of a model to succeed."""
        assert schema.label is not None
        rows, labels = schema.coerce(frame).reset_index(drop=True), _read_labels(frame, schema)
        frame = _with_schemas_names(frame, schema)
        rule = inherited.handed_to(SplitRule.of(schema), frame) if inherited else SplitRule.of(schema)
        groups = rule.groups(frame) if groups is None else _given_groups(groups, len(frame))
        ids = _read_keys(frame, schema, "id")
        originals = find_copies([_identifying(rows, groups, rule.times(frame))], labels, ids)
        kept = np.flatnonzero(originals == np.arange(len(rows)))
        if len(kept) < len(rows):
            frame, rows, labels = frame.iloc[kept], rows.iloc[kept].reset_index(drop=True), labels[kept]
            groups, ids = (None if keys is None else keys[kept] for keys in (groups, ids))

        source = cls(Encoding(schema), rows, labels, groups, ids, kept)
        parts, rule = rule.split(frame, labels, source.task, groups, None if inherited else rows)
        encoding = fit_encoding(schema, rows, labels, parts.training, groups)
        if not encoding.columns:
            raise InputError(f'The source has no column to predict "{schema.label.name}" from.')
        return replace(source, encoding=encoding, assigned=np.array(parts), rule=rule.to_dict())

    @cached_property
    def people(self) -> np.ndarray:
        """(rows,) equal for the rows of one person."""
        return people_of(hash_rows(self.rows), self.labels, self.groups)

    @cached_property
    def parts(self) -> Parts:
        return split_source(self.people, self.labels, self.task) if self.assigned is None else Parts(*self.assigned)

    def _notes(self) -> dict[str, Any]:
        return {"rule": self.rule}

    def holdout_rows(self) -> HoldoutRows:
        chosen = self.parts.holdout
        return HoldoutRows(self.rows[chosen], self.labels[chosen], np.flatnonzero(chosen))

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

    batches: np.ndarray | None = None  # (rows,) equal for the rows that arrived together
    # `beside` sets the rest.
    known: np.ndarray | None = None  # (2, rows) whether the source learns from each row's person, or holds them out
    shared: np.ndarray | None = None  # the source's rows that were also among the target's labelled ones
    suspicions: list[str] = field(default_factory=list)  # why its labels were set aside

    @classmethod
    def prepare(cls, encoding: Encoding, frame: pd.DataFrame, batches: np.ndarray | None = None) -> Self:
        """From raw rows, and the source's encoding. A labelled row that comes again loses its label."""
        if frame.empty:
            raise InputError("A target has no rows.")
        schema = encoding.schema
        rows, labels = schema.coerce(frame).reset_index(drop=True), _read_labels(frame, schema)
        groups, ids = _read_keys(frame, schema, "group"), _read_keys(frame, schema, "id")
        if len(labelled := np.flatnonzero(labels != UNLABELLED)):
            table = _identifying(rows, groups, schema.times(frame)).iloc[labelled]
            originals = find_copies([table], labels[labelled], None if ids is None else ids[labelled])
            labels[labelled[originals != np.arange(len(labelled))]] = UNLABELLED
        return cls(encoding, rows, labels, groups, ids, batches)

    def beside(self, source: Source) -> Self:
        """The target as it may be used with that source. Only labels and parts change, and only the first time.

        A row that the source has too counts there alone. A person whom the source has too takes the same side here.
        Labels that look broken are set aside, with `suspicions` that say why.
        """
        if self.known is not None or not self.labelled.any():
            return self
        here, there = self._rows_in(source)
        labels, known = self.labels.copy(), np.zeros((2, len(self.labels)), bool)
        labels[here] = UNLABELLED
        if self.groups is not None and source.groups is not None:
            sides = source.parts.learnt, source.parts.holdout
            known = np.array([among(self.groups, source.groups[side]) for side in sides])
        broken, suspicions = screen_labels(source, replace(self, labels=labels))
        labels[broken] = UNLABELLED
        return replace(self, labels=labels, known=known, shared=there, suspicions=suspicions)

    @cached_property
    def people(self) -> np.ndarray:
        """(rows,) equal for the rows of one person."""
        hashes = hash_rows(self.rows)
        coarse = is_coarse(hashes[self.labelled])
        return people_of(hashes, self.labels, self.groups, coarse)

    @cached_property
    def parts(self) -> Parts:
        known = np.zeros((2, len(self.labels)), bool) if self.known is None else self.known
        return split_target(self.people, self.labelled, *known)

    def holdout_rows(self) -> HoldoutRows:
        chosen = self.parts.holdout
        return HoldoutRows(self.rows[chosen], self.labels[chosen], np.flatnonzero(chosen))

    def _notes(self) -> dict[str, Any]:
        return {"suspicions": self.suspicions}

    def _rows_in(self, source: Source) -> tuple[np.ndarray, np.ndarray]:
        """The labelled rows that the source has too: their positions here, and there."""
        own, count = np.flatnonzero(self.labelled), len(source.labels)
        ids = None if self.ids is None or source.ids is None else np.r_[source.ids, self.ids[own]]
        originals = find_copies([source.rows, self.rows.iloc[own]], np.r_[source.labels, self.labels[own]], ids)[count:]
        return own[originals < count], originals[originals < count]


def _with_schemas_names(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """An array's columns have no names of their own."""
    names = {position: name for name, position in schema.locate(frame).items()}
    return frame.set_axis([names.get(position, str(name)) for position, name in enumerate(frame.columns)], axis=1)


def _identifying(rows: pd.DataFrame, *others: np.ndarray | None) -> pd.DataFrame:
    """The coerced `rows` with whatever else tells two rows apart."""
    return pd.concat([rows, *(pd.Series(each, name=n) for n, each in enumerate(others) if each is not None)], axis=1)


def _read_keys(frame: pd.DataFrame, schema: Schema, role: Literal["id", "group"]) -> np.ndarray | None:
    keys = schema.keys(frame, role)
    return None if keys is None else hash_keys(keys)


def _given_groups(groups: Any, rows: int) -> np.ndarray:
    if np.shape(groups) != (rows,):
        raise InputError(f"groups must have one key for each of the {rows:,} rows, but has shape {np.shape(groups)}.")
    return hash_keys(read_keys(Column("groups", "text"), pd.Series(groups)))


def _read_labels(frame: pd.DataFrame, schema: Schema) -> np.ndarray:
    assert schema.label is not None
    position = schema.locate(frame).get(schema.label.name)
    return np.full(len(frame), UNLABELLED) if position is None else schema.label.encode(frame.iloc[:, position])
