"""Which columns name the rows, say whose they are, and put them in order of time."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote
from dagan_core.scoring.parsing.headers import find_column
from dagan_core.scoring.schema import Column
from dagan_core.tables.column_names import names_a_key, names_positions
from dagan_core.tables.groups import find_keys, repeats_only_in_copies
from dagan_core.tables.settings import TableSettings

_ROW_IDENTIFIER = "a row identifier"
_GROUP = "an identifier of people or groups, whose rows are kept together"
_OTHER_KEY = "another identifier of people"


class Roles(NamedTuple):
    id: str | None
    group: str | None
    time: str | None

    @property
    def keys(self) -> list[str]:
        """The columns that are never features."""
        return [name for name in dict.fromkeys((self.id, self.group)) if name is not None]


def given_roles(settings: TableSettings, header: list[str], label: str | None) -> Roles:
    """The roles that the settings name, in the header's own spelling."""
    wanted = {role: getattr(settings, role) for role in Roles._fields}
    found = {role: find_column(name, header, f"{role} column") if name else None for role, name in wanted.items()}
    for role, name in found.items():
        if name is not None and name == label:
            raise InputError(f"column {quote(name)} is the label, so it cannot be the {role} column.")
    return Roles(**found)


def find_roles(
    given: Roles, columns: list[Column], identifiers: list[str], table: Mapping[str, pd.Series], label: str | None
) -> tuple[Roles, dict[str, str]]:
    """`given`, completed from the `columns` of the raw `table`; and the reason why each key is no feature."""
    keys = find_keys(columns, table, label)
    unique = [c.name for c in columns if c.name in (*identifiers, *keys) and repeats_only_in_copies(c, table)]
    keys = [name for name in keys if name not in unique]
    # Positions start again in every file, so they do not say which row is which.
    lasting = sorted((name for name in unique if not names_positions(name)), key=lambda name: not names_a_key(name))
    roles = Roles(given.id or next(iter(lasting), None), given.group or next(iter(keys), None), given.time)

    reasons = dict.fromkeys([*identifiers, *unique, *roles.keys], _ROW_IDENTIFIER) | dict.fromkeys(keys, _OTHER_KEY)
    if roles.group is not None:
        reasons[roles.group] = _GROUP
    return roles, {name: reasons[name] for name in table if name in reasons}


def time_column(column: Column) -> Column:
    """The column, if it can put rows in order. It is never written, so it keeps no cell's text."""
    if column.kind not in ("date", "number"):
        raise InputError(f"the time column {quote(column.name)} must hold dates or numbers, and it is a {column.kind}.")
    return replace(column, style=replace(column.style, limits=()))
