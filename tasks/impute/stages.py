"""The stages that validate a table to fill, fit its imputer, and evaluate that."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from dagan.tasks.cache.stage import stage
from dagan.tasks.cache.store import Entry
from dagan.tasks.impute.result import ColumnQuality, Quality
from dagan.tasks.runtime.files import InputFile
from dagan_core.imputation.settings import ImputerSettings
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote
from dagan_core.scoring.parsing.headers import list_names, match_headers
from dagan_core.tables.files import prefix_errors
from dagan_core.tables.settings import TableSettings

if TYPE_CHECKING:
    import pandas as pd

    from dagan_core.imputation import Imputer
    from dagan_core.imputation.request import Request


class Notes(BaseModel):
    """What a stage has to tell the user."""

    notes: list[str] = []


class FittedImputer(Notes):
    trials: list[dict[str, Any]]


@stage("Validate")
def validate_table(
    folder: Path, file: InputFile, train: InputFile, settings: ImputerSettings, table: TableSettings, added: list[str]
) -> Notes:
    """Refuse a request that cannot be met, and a table that fails the training table's expectations."""
    from dagan_core.imputation.request import resolve_request
    from dagan_core.tables.reading import read_table

    with prefix_errors(train.location):
        frame = read_table(train.location, table)
        request, rows = resolve_request(frame, settings.columns or None, settings.inputs or None, [], table, False)
    with prefix_errors(file.location):
        if file != train:
            frame = read_table(file.location, table)
        if taken := match_headers(frame.columns.tolist(), added):
            raise InputError(
                f"it has a column {list_names(list(taken))}, which the output would add. Rename or drop it."
            )
        return Notes(notes=[] if file == train else _check_against(frame, request, rows))


@stage("Fit the imputer")
def fit_imputer(folder: Path, train: InputFile, settings: ImputerSettings, table: TableSettings) -> FittedImputer:
    """Learn to fill each column from the others."""
    from dagan_core.imputation import ImputationWarning, Imputer
    from dagan_core.tables.reading import read_table

    imputer, rows = Imputer.from_settings(settings, table), read_table(train.location, table)
    with (
        prefix_errors(train.location),
        warnings.catch_warnings(record=True, action="always", category=ImputationWarning) as caught,
    ):
        imputer.fit(rows)
    imputer.save(folder / "imputer")
    notes = [str(each.message) for each in caught if each.category is ImputationWarning]
    return FittedImputer(notes=notes, trials=imputer.trials_.to_dict("records"))


@stage("Evaluate the imputer")
def evaluate_imputer(folder: Path, fitted: Entry) -> Quality:
    """Compare each column's held-out fills with the mean or the mode."""
    rows = load_imputer(fitted).quality_.iterrows()
    return Quality(columns={str(name): ColumnQuality(**row.dropna().to_dict()) for name, row in rows})


def load_imputer(fitted: Entry) -> "Imputer":
    from dagan_core.imputation import Imputer

    return fitted.load(lambda folder: Imputer.load(folder / "imputer"))


def _check_against(frame: "pd.DataFrame", request: "Request", rows: "pd.DataFrame") -> list[str]:
    """The warnings about a raw table beside the coerced training `rows`, if it is not refused."""
    from dagan.expectations import check_batch, derive_suite

    checked = check_batch(frame, request.schema, derive_suite(rows, request.schema))
    if not checked.verdict.accepted:
        raise InputError(checked.verdict.cause)
    # Validation would read a sentinel such as -999 as a gap, but an observed cell is never changed unasked.
    for name in checked.rows.columns[checked.rows.isna().sum() > request.schema.coerce(frame).isna().sum()]:
        value = frame.iloc[:, request.schema.locate(frame)[name]][checked.rows[name].isna()].dropna().mode()[0]
        raise InputError(f"column {quote(name)} seems to write {quote(value)} for a gap. Say so with --missing.")
    expected = {None, *request.outputs}
    return [each.message for each in checked.verdict.without_examples().warnings if each.column not in expected]
