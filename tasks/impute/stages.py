"""The stages that validate a table to fill, fit its imputer, evaluate that, and fill the table."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from dagan.tasks.cache.stage import stage
from dagan.tasks.cache.store import Entry
from dagan.tasks.impute.result import ColumnQuality, FilledColumn, Imputed, Quality
from dagan.tasks.runtime.files import InputFile
from dagan_core.imputation.settings import ImputerSettings
from dagan_core.scoring.errors import InputError
from dagan_core.tables.files import prefix_errors
from dagan_core.tables.settings import TableSettings

if TYPE_CHECKING:
    import pandas as pd

    from dagan_core.imputation import Imputer


class Notes(BaseModel):
    """What a stage has to tell the user."""

    notes: list[str] = []


class FittedImputer(Notes):
    trials: list[dict[str, Any]]


@stage("Validate")
def validate_table(
    folder: Path, file: InputFile, train: InputFile, settings: ImputerSettings, table: TableSettings
) -> Notes:
    """Refuse a request that cannot be met, and a table that fails the training table's expectations."""
    return Notes(notes=validate(file.location, train.location, settings, table))


@stage("Fit the imputer")
def fit_imputer(folder: Path, train: InputFile, settings: ImputerSettings, table: TableSettings) -> FittedImputer:
    """Learn to fill each column from the others."""
    from dagan_core.tables.reading import read_table

    imputer, notes = fit(read_table(train.location, table), train.location, settings, table)
    imputer.save(folder / "imputer")
    return FittedImputer(notes=notes, trials=imputer.trials_.to_dict("records"))


@stage("Evaluate the imputer")
def evaluate_imputer(folder: Path, fitted: Entry) -> Quality:
    """Compare each column's held-out fills with the mean or the mode."""
    return quality_of(load_imputer(fitted))


def load_imputer(fitted: Entry) -> "Imputer":
    from dagan_core.imputation import Imputer

    return fitted.load(lambda folder: Imputer.load(folder / "imputer"))


def validate(file: str, train: str, settings: ImputerSettings, table: TableSettings) -> list[str]:
    """The warnings about the table at `file`, if it is not refused."""
    from dagan_core.imputation.request import resolve_request
    from dagan_core.scoring.parsing.cells import quote
    from dagan_core.tables.reading import read_table

    with prefix_errors(train):
        columns, inputs = settings.columns or None, settings.inputs or None
        request, rows = resolve_request(read_table(train, table), columns, inputs, [], table, exact=False)
    if file == train:
        return []
    from dagan.expectations import check_batch, derive_suite

    with prefix_errors(file):
        frame = read_table(file, table)
        checked = check_batch(frame, request.schema, derive_suite(rows, request.schema))
        if not checked.verdict.accepted:
            raise InputError(checked.verdict.cause)
        # Validation would read a sentinel such as -999 as a gap, but an observed cell is never changed unasked.
        for name in checked.rows.columns[checked.rows.isna().sum() > request.schema.coerce(frame).isna().sum()]:
            value = frame.iloc[:, request.schema.locate(frame)[name]][checked.rows[name].isna()].dropna().mode()[0]
            raise InputError(f"column {quote(name)} seems to write {quote(value)} for a gap. Say so with --missing.")
    expected = {None, *request.outputs}
    return [each.message for each in checked.verdict.without_examples().warnings if each.column not in expected]


def fit(
    rows: "pd.DataFrame", location: str, settings: ImputerSettings, table: TableSettings
) -> tuple["Imputer", list[str]]:
    """The imputer for the rows of the file at `location`, and its warnings."""
    from dagan_core.imputation import ImputationWarning, Imputer

    imputer = Imputer.from_settings(settings, table)
    with (
        prefix_errors(location),
        warnings.catch_warnings(record=True, action="always", category=ImputationWarning) as caught,
    ):
        imputer.fit(rows)
    return imputer, [str(each.message) for each in caught if each.category is ImputationWarning]


def quality_of(imputer: "Imputer") -> Quality:
    rows = imputer.quality_.iterrows()
    return Quality(columns={str(name): ColumnQuality(**row.dropna().to_dict()) for name, row in rows})


def fill(
    imputer: "Imputer", quality: Quality, rows: "pd.DataFrame", location: str, out: str, notes: list[str]
) -> tuple["pd.DataFrame", Imputed]:
    """The filled rows of the file at `location`, and the account of them once they are written to `out`."""
    with prefix_errors(location):
        filling = imputer.fill(rows)
    columns = {
        str(name): FilledColumn(**counts, quality=quality.columns.get(str(name)))
        for name, counts in filling.columns.to_dict("index").items()
    }
    return filling.table, Imputed(out=out, rows=len(rows), columns=columns, notes=[*notes, *filling.notes])
