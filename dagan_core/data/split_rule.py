"""The rule that gives each source row its part, as data that a model hands down to the next."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import MARKERS
from dagan_core.scoring.parsing.column import Column
from dagan_core.scoring.parsing.headers import match_headers
from dagan_core.scoring.privacy import FEWEST_PEOPLE, once_per_person
from dagan_core.scoring.schema import Schema
from dagan_core.splits import (
    NO_KEY,
    Cutoff,
    Parts,
    from_cutoff,
    hash_keys,
    hash_rows,
    is_coarse,
    latest_cutoff,
    people_of,
    split_source,
)
from dagan_core.task import Task


@dataclass(frozen=True)
class SplitRule:
    """A row's part follows from the hash of its `group`, or else of its cells as `columns` read them.

    With a `time` column, the people from `cutoff` on are the holdout. `coarse` is as in `splits.people_of`.
    It and the cutoff are None until the rule has met a table.
    """

    columns: tuple[Column, ...]
    coarse: bool | None = None
    group: Column | None = None
    time: Column | None = None
    cutoff: Cutoff | None = None

    @classmethod
    def of(cls, schema: Schema) -> Self:
        """The rule of a first version, and of every version that was stored without one."""
        known = {column.name: column for column in (*schema.columns, *schema.role_columns)}
        group, time = (name and known.get(name, Column(name, "text")) for name in (schema.group, schema.time))
        return cls(tuple(map(_for_reading, schema.columns)), None, group or None, _for_reading(time) if time else None)

    def split(
        self,
        frame: pd.DataFrame,
        labels: np.ndarray,
        task: Task,
        groups: np.ndarray | None = None,
        coerced: pd.DataFrame | None = None,
    ) -> tuple[Parts, Self]:
        """The raw rows' parts, and the rule with what it settled.

        `groups` stand in for those of its own column. `coerced` are the rows as its columns read them, if at hand.
        """
        groups, coarse = self.groups(frame) if groups is None else groups, self.coarse
        if groups is not None and (groups != NO_KEY).all():
            people = groups
        else:
            cells = self.cells(frame) if coerced is None else hash_rows(coerced)
            coarse = is_coarse(cells) if coarse is None else coarse
            people = people_of(cells, labels, groups, coarse)
        if (times := self.times(frame)) is None:
            return split_source(people, labels, task), replace(self, coarse=coarse)
        labelled = task.labelled(labels)
        cutoff = self.cutoff or latest_cutoff(people[labelled], times[labelled])
        parts = split_source(people, labels, task, from_cutoff(people, times, cutoff))
        return parts, replace(self, coarse=coarse, cutoff=cutoff)

    def cells(self, frame: pd.DataFrame) -> np.ndarray:
        return hash_rows(Schema(self.columns).coerce(_select(frame, self.columns)))

    def groups(self, frame: pd.DataFrame) -> np.ndarray | None:
        if self.group is None:
            return None
        keys = Schema((self.group,), group=self.group.name).keys(_select(frame, (self.group,)), "group")
        return None if keys is None else hash_keys(keys)

    def times(self, frame: pd.DataFrame) -> np.ndarray | None:
        if self.time is None:
            return None
        return Schema((self.time,), time=self.time.name).times(_select(frame, (self.time,)))

    def handed_to(self, own: "SplitRule", frame: pd.DataFrame) -> "SplitRule":
        """The rule of a successor: this one, but for the group and the time that the successor's `own` names."""
        with suppress(InputError):  # the table may no longer have what this rule reads
            if self.groups(frame) is not None and own.group is None:
                own = replace(own, group=self.group)
        with suppress(InputError):
            self.cells(frame)
            people = own.groups(frame)
            columns = tuple(_without_rare_levels(column, frame, people) for column in self.columns)
            own = replace(own, columns=columns, coarse=self.coarse)
        return own

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        group, time = (stored[role] and Column.from_dict(stored[role]) for role in ("group", "time"))
        cutoff = stored["cutoff"] and tuple(stored["cutoff"])
        return cls(tuple(map(Column.from_dict, stored["columns"])), stored["coarse"], group, time, cutoff)


def _for_reading(column: Column) -> Column:
    """Without what only describes the values, so that the rule stays the same while the source grows."""
    plain = Column(column.name, column.kind)
    return replace(
        column, bounds=column.bounds if column.binary else (), rare_share=0.0, sentinels=(), spread=plain.spread
    )


def _select(frame: pd.DataFrame, columns: tuple[Column, ...]) -> pd.DataFrame:
    """The raw cells of `columns`, under their own names."""
    names = [column.name for column in columns]
    positions = match_headers(frame.columns, names)
    if len(positions) < len(names):
        raise InputError("the table lacks a column by which its rows were split.")
    return frame.iloc[:, [positions[name] for name in names]].set_axis(names, axis=1)


def _without_rare_levels(column: Column, frame: pd.DataFrame, people: np.ndarray | None) -> Column:
    """An older model may list people's names. A level that is not listed is read, and so hashed, as it is written."""
    if column.kind != "category":
        return column
    codes = once_per_person(column.read(_select(frame, (column,)).iloc[:, 0]).values, people)
    counts = np.bincount(codes[codes >= 0], minlength=len(column.levels))
    listed = zip(column.levels, counts[: len(column.levels)], strict=True)
    kept = (level for level, count in listed if count >= FEWEST_PEOPLE or level.lower() in MARKERS)
    return replace(column, levels=tuple(kept))
