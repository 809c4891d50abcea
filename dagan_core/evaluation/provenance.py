"""What a version learnt from, stored beside its model so that it can be judged fairly later. It holds no row."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from dagan_core.data.datasets import Source, Target
from dagan_core.data.split_rule import SplitRule
from dagan_core.evaluation.predictions import Classifier
from dagan_core.evaluation.results import Evaluation
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.manifest import read_manifest, write_manifest
from dagan_core.scoring.parsing.headers import header_key
from dagan_core.scoring.schema import Schema
from dagan_core.splits import (
    NO_KEY,
    TARGET_HOLDOUT_SHARE,
    among,
    hash_rows,
    is_coarse,
    people_of,
    uniforms,
    whole_people,
)

BUCKETS = 256


class Provenance(BaseModel):
    """Of a version that was stored without one, only the rule is known.

    Attributes:
        rule: The source's `SplitRule`.
        class_counts: The source's labelled rows, by class.
        trained_on: The targets whose labels trained the members that serve them.
        label_buckets: Each target's labelled rows, counted in buckets by their hash. They show what share of those
            rows a later table has, but not which.
        two_sample_aucs: How far each target's rows were from those made for it.
        label_faults: What was wrong with the targets' labels. It is no news once this version is champion.
        rows_digest: One digest of all the tables, which with `seed` shows a run that differs only in its seed.
    """

    rule: dict[str, Any]
    class_counts: dict[str, int] | None = None
    trained_on: list[str] | None = None
    label_buckets: dict[str, list[int]] | None = None
    two_sample_aucs: dict[str, float] = {}
    label_faults: list[str] = []
    rows_digest: str | None = None
    seed: int | None = None

    def save(self, folder: Path) -> None:
        """Into the folder of `Model.save`."""
        write_manifest(folder, "provenance", 1, self.model_dump(mode="json"))

    @classmethod
    def load(cls, folder: Path) -> Self:
        if (folder / "provenance.json").is_file():
            return cls.model_validate(read_manifest(folder, "provenance", 1))
        schema = Schema.from_dict(read_manifest(folder, "model", 2)["encoding"]["schema"])
        return cls(rule=SplitRule.of(schema).to_dict())

    @classmethod
    def of(
        cls,
        source: Source,
        targets: Mapping[str, Target],
        cross_fitted: Mapping[str, np.ndarray],
        scores: Evaluation,
        seed: int,
    ) -> Self:
        """That of the candidate which `scores` judged."""
        return cls(
            rule=source.rule or SplitRule.of(source.schema).to_dict(),
            class_counts=class_counts(source),
            trained_on=[name for name, proba in cross_fitted.items() if np.isnan(proba[targets[name].labelled]).any()],
            label_buckets={
                name: _buckets(hash_rows(target.rows[target.labelled])).tolist()
                for name, target in targets.items()
                if target.labelled.any()
            },
            two_sample_aucs={name: target.two_sample_auc for name, target in scores.targets.items()},
            label_faults=[fault for target in scores.targets.values() for fault in target.label_faults],
            rows_digest=digest_rows(source, targets.values()),
            seed=seed,
        )

    def had_labels_of(self, name: str) -> bool:
        """Whether a target's labels may have shaped it in any way."""
        return self.label_buckets is None or name in self.label_buckets

    def share_still_among(self, name: str, rows: pd.DataFrame, schema: Schema) -> float | None:
        """The share of its labelled rows from a target that are among the coerced `rows`, if that can be told."""
        if not (known := (self.label_buckets or {}).get(name)):
            return None
        try:
            now = _buckets(SplitRule.of(schema).cells(rows))
        except InputError:
            return None
        before = np.array(known) - np.mean(known)
        return float(np.clip(before @ now / (before @ before), 0, 1))


@dataclass(frozen=True)
class History:
    """What a champion has seen of today's tables.

    `learnt` (rows,) marks the source rows whose people may have trained it, and is None where that cannot be known.
    A user's own model has no provenance. Its `stand_in` is a clone that was fitted without the holdout.
    """

    provenance: Provenance | None = None
    learnt: np.ndarray | None = None
    stand_in: Classifier | None = None

    @classmethod
    def of(cls, provenance: Provenance, source: Source, raw_rows: Callable[[], pd.DataFrame]) -> Self:
        """`raw_rows` gives the table that `source` was prepared from. It is called only if their rules differ."""
        rule = SplitRule.from_dict(provenance.rule)
        own = SplitRule.from_dict(source.rule) if source.rule else None
        if own and rule in (own, replace(own, coarse=None)):
            return cls(provenance, source.parts.learnt)
        frame = raw_rows().iloc[slice(None) if source.positions is None else source.positions]
        try:
            learnt = rule.split(frame, source.labels, source.task)[0].learnt
        except InputError:
            return cls(provenance)
        return cls(provenance, learnt if source.groups is None else whole_people(learnt, source.people))

    def unseen_in(self, name: str, target: Target, source: Source, schema: Schema | None) -> np.ndarray:
        """(rows,) the target's rows that did not train the champion, whose schema is given if it has one."""
        unseen = np.ones(len(target.labels), bool)
        if source.groups is not None and target.groups is not None:
            unseen = ~among(target.groups, source.groups if self.learnt is None else source.groups[self.learnt])
        trained_on = self.provenance.trained_on if self.provenance else []
        if schema is None or (trained_on is not None and name not in trained_on):
            return unseen
        return unseen & _held_out_under(schema, target)


def _buckets(hashes: np.ndarray) -> np.ndarray:
    return np.bincount((uniforms(hashes) * 2**20).astype(int) % BUCKETS, minlength=BUCKETS)


def digest_rows(source: Source, targets: Iterable[Target]) -> str:
    """The same for the same rows and labels, in any order."""
    sums = [
        pd.util.hash_array(hash_rows(table.rows) + table.labels.astype(np.uint64)).sum() for table in (source, *targets)
    ]
    return hashlib.sha256(np.sort(sums).tobytes()).hexdigest()


def class_counts(source: Source) -> dict[str, int]:
    assert source.schema.label is not None
    levels = source.schema.label.column.levels
    return dict(zip(levels, np.bincount(source.labels[source.labelled], minlength=len(levels)).tolist(), strict=True))


def _held_out_under(schema: Schema, target: Target) -> np.ndarray:
    """(rows,) the target's rows that a model with another schema is sure to have held out."""
    groups = target.groups if schema.group else None
    sure = np.ones(len(target.labels), bool)
    try:
        cells = SplitRule.of(schema).cells(target.rows)
    except InputError:
        cells, sure = target.people, ~sure
    else:
        # A cell that is a gap by a new marker was a value then.
        markers, now = {header_key(column.name): column.markers for column in schema.columns}, target.schema.columns
        changed = [
            column.name for column in now if markers.get(header_key(column.name), column.markers) != column.markers
        ]
        sure = target.rows[changed].notna().all(axis=1).to_numpy()
    if groups is not None:
        sure = sure | (groups != NO_KEY)
    people = people_of(cells, target.labels, groups, is_coarse(cells[target.labelled]))
    return ~whole_people(target.labelled & ~(sure & (uniforms(people) < TARGET_HOLDOUT_SHARE)), target.people)
