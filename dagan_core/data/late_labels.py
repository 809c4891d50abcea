"""Labels that arrive after their rows, in a table of their own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote
from dagan_core.scoring.parsing.headers import find_column, match_headers
from dagan_core.scoring.parsing.keys import read_keys
from dagan_core.scoring.schema import Column, Schema


class LabelledRows(NamedTuple):
    """`row_origins` and `label_origins` are (rows,) the table that each row, and its label, came from."""

    rows: pd.DataFrame
    row_origins: np.ndarray
    label_origins: np.ndarray
    unmatched: int  # ids of late labels that no row has


def holds_only_labels(frame: pd.DataFrame, schema: Schema) -> bool:
    """Whether raw rows have the label and none of the features."""
    assert schema.label is not None
    return list(match_headers(frame.columns, [*schema.names, schema.label.name])) == [schema.label.name]


def keys_and_labels(frame: pd.DataFrame, schema: Schema) -> dict[str, pd.Series]:
    """Those of the id, the group and the label that raw rows have, as text in one spelling."""
    assert schema.label is not None
    label, roles = schema.label, {column.name: column for column in schema.role_columns}
    found = {}
    for name, position in match_headers(frame.columns, [*filter(None, (schema.id, schema.group)), label.name]).items():
        cells = frame.iloc[:, position]
        if name == label.name:
            classes = pd.array(label.column.levels, "str")
            found[name] = pd.Series(classes.take(label.encode(cells), allow_fill=True), frame.index)
        else:
            found[name] = read_keys(roles.get(name, Column(name, "text")), cells)
    return found


def read_late_labels(frame: pd.DataFrame, schema: Schema, by_position: bool) -> pd.DataFrame:
    """The ids and labels of raw rows. With `by_position`, a table of the label alone needs no ids."""
    assert schema.label is not None
    name = schema.label.name
    cells = frame[find_column(name, frame.columns, "label column")]
    labels = pd.DataFrame(keys_and_labels(frame, schema))
    if schema.id not in labels and not (by_position and frame.shape[1] == 1):
        remedy = f"Add the column {quote(schema.id)}." if schema.id else "Name the column that tells them with --id."
        raise InputError(f"it has labels, but nothing to tell which rows they belong to. {remedy}")
    unknown = schema.label.column.read(cells).values >= len(schema.label.classes)
    if unknown.any():
        raise InputError(
            f"{unknown.sum():,} of its labels are no class of the source, such as {quote(cells[unknown].iloc[0])}."
        )
    return labels[[column for column in (schema.id, name) if column in labels]]


def join_labels(tables: Sequence[pd.DataFrame], schema: Schema) -> LabelledRows:
    """Give batches their late labels. `tables` are both kinds, in order of arrival, and a later label wins.

    Where several rows have one id, the label is the last one's.
    """
    assert schema.label is not None
    label, batches = schema.label.name, [at for at, table in enumerate(tables) if schema.names[0] in table]
    rows = pd.concat([tables[at] for at in batches], ignore_index=True)
    arrivals = np.repeat(batches, [len(tables[at]) for at in batches])
    if len(batches) == len(tables):
        return LabelledRows(rows, arrivals, arrivals, 0)

    labels = rows[label].to_numpy(object, copy=True) if label in rows else np.full(len(rows), None)
    ids = rows[schema.id].dropna().drop_duplicates(keep="last") if schema.id in rows else pd.Series([], dtype="str")
    position_of, labelled_at, unmatched = pd.Series(ids.index, ids), np.where(pd.notna(labels), arrivals, -1), set()
    for at in sorted(set(range(len(tables))) - set(batches)):
        late = tables[at].dropna(subset=label)
        if schema.id in late:
            late = late.drop_duplicates(schema.id, keep="last")
            matched = late[schema.id].isin(ids)
            unmatched |= set(late[schema.id][~matched])
            late, positions = late[matched], position_of[late[schema.id][matched]].to_numpy()
        elif len(tables[at]) == len(rows):
            positions = np.flatnonzero(tables[at][label].notna())
        else:
            raise InputError(
                f"a file of labels without ids must have one for each of the {len(rows):,} rows, in order, but it has "
                f"{len(tables[at]):,}. Add an id column to the rows and to the labels, and name it with --id."
            )
        newer = labelled_at[positions] < at
        labels[positions[newer]] = late[label].to_numpy(object)[newer]
        labelled_at[positions[newer]] = at
    return LabelledRows(rows.assign(**{label: pd.array(labels, "str")}), arrivals, labelled_at, len(unmatched))
