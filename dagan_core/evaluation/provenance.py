"""What a version learnt from, stored beside its model so that it can be judged fairly later. It holds no row."""

from collections.abc import Callable, Mapping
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
from dagan_core.splits import NO_KEY, TARGET_HOLDOUT_SHARE, among, is_coarse, people_of, uniforms, whole_people


class Provenance(BaseModel):
    """Of a version that was stored without one, only the rule is known.

    Attributes:
        rule: The source's `SplitRule`.
        class_counts: The source's labelled rows, by class.
        trained_on: The targets whose labels trained its members.
        two_sample_aucs: How far each target's rows were from those made for it.
        label_faults: What was wrong with the targets' labels. It is no news once this version is champion.
    """

    rule: dict[str, Any]
    class_counts: dict[str, int] | None = None
    trained_on: list[str] | None = None
    two_sample_aucs: dict[str, float] = {}
    label_faults: list[str] = []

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
        cls, source: Source, targets: Mapping[str, Target], cross_fitted: Mapping[str, np.ndarray], scores: Evaluation
    ) -> Self:
        """That of the candidate which `scores` judged."""
        return cls(
            rule=source.rule or SplitRule.of(source.schema).to_dict(),
            class_counts=class_counts(source),
            trained_on=[name for name, proba in cross_fitted.items() if np.isnan(proba[targets[name].labelled]).any()],
            two_sample_aucs={name: target.two_sample_auc for name, target in scores.targets.items()},
            label_faults=[fault for target in scores.targets.values() for fault in target.label_faults],
        )

    def learnt_labels_of(self, name: str) -> bool:
        """Whether a target's labels may have trained its members."""
        return self.trained_on is None or name in self.trained_on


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
        if schema is None or self.provenance is None or not self.provenance.learnt_labels_of(name):
            return unseen
        return unseen & _held_out_under(schema, target)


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
