"""The tables that are imputed, the cells that are hidden in them, and the error of a filling."""

from dataclasses import dataclass
from functools import cache
from typing import Self, cast, get_args

import numpy as np
import pandas as pd
from sklearn import datasets

from benchmarks.cases import data_folder
from dagan_core.synthetic.injection import Mechanism, inject

ROWS, VARIETY_ROWS = 8_000, 1_500  # the peers take minutes on more rows of the widest tables
TABLES = ("adult", "california_housing", "eyestate", "letter", "magic", "weather_aus", "employee_salaries")
VARIETY = (
    *("ames", "attrition", "caravan", "concrete", "deliveries", "email", "flights"),
    *("juice", "loan_grades", "occupations", "scheduling", "taxi", "telecom", "youth"),
)
SMALL_SETS = {
    "make_low_rank_matrix": lambda: datasets.make_low_rank_matrix(1000, 10, effective_rank=5, random_state=0),
    "make_swiss_roll": lambda: np.column_stack(datasets.make_swiss_roll(1000, random_state=0)),
    "load_diabetes": lambda: datasets.load_diabetes().data,
    "load_wine": lambda: datasets.load_wine().data,
    "load_breast_cancer": lambda: datasets.load_breast_cancer().data,
    "load_linnerud": lambda: datasets.load_linnerud().data,
}
SMALL_MASKS, MILLION = 5, "a million rows"
# A case is named <table>-<mechanism>-<percent hidden>.
TABLE_CASES, VARIETY_CASES = (
    [f"{table}-{mechanism}-30" for mechanism in ("mcar", "mar") for table in tables] for tables in (TABLES, VARIETY)
)
SMALL_CASES = {
    table: [f"{table}-{mechanism}-{percent}" for mechanism in get_args(Mechanism) for percent in (10, 30)]
    for table in SMALL_SETS
}


@dataclass(frozen=True)
class Case:
    table: str
    mechanism: Mechanism
    percent: int
    seed: int = 0

    @classmethod
    def named(cls, name: str, seed: int) -> Self:
        table, mechanism, percent = name.split("-")
        return cls(table, cast(Mechanism, mechanism), int(percent), seed)

    @property
    def truth(self) -> pd.DataFrame:
        if self.table in SMALL_SETS:
            return pd.DataFrame(SMALL_SETS[self.table]()).add_prefix("x")
        table = read_public(self.table)
        rows = min(len(table), VARIETY_ROWS if self.table in VARIETY else ROWS)
        table = table.sample(rows, random_state=0).reset_index(drop=True)
        return table.loc[:, table.nunique() > 1]

    def with_gaps(self) -> pd.DataFrame:
        return inject(self.truth, self.mechanism, self.percent / 100, random_state=self.seed)

    def errors(self, filled: pd.DataFrame) -> dict[str, dict[str, float]]:
        """By column that `filled` has: RMSE in standard deviations, or the share of wrong categories.

        A category that is left missing is wrong, and a number that is left missing counts as the observed mean.
        """
        truth = self.truth
        hidden = self.with_gaps().isna() & truth.notna()
        errors: dict[str, dict[str, float]] = {"numbers": {}, "categories": {}}
        for name in filled.columns[hidden[filled.columns].any()]:
            cells = hidden[name]
            if is_category(truth[name]):
                kind, error = "categories", (filled[name].astype(object) != truth[name])[cells].mean()
            else:
                numbers = as_numbers(truth[name])
                misses = (as_numbers(filled[name]).fillna(numbers[~cells].mean()) - numbers)[cells].to_numpy()
                kind, error = "numbers", np.sqrt(np.mean(misses**2)) / numbers.std()
            errors[kind][name] = round(float(error), 4)
        return errors


@dataclass(frozen=True)
class TextCase:
    """One category to fill from text alone, in rows that were not trained on."""

    table: str
    column: str
    inputs: tuple[str, ...]

    def split(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        columns = [self.column, *self.inputs]
        if self.table == "products":
            return read_public("products_train")[columns], read_public("products_test")[columns]
        rows = read_public(self.table)[columns].dropna().sample(frac=1, random_state=0)
        return rows[: len(rows) * 3 // 4], rows[len(rows) * 3 // 4 :]


TEXT_CASES = {
    f"{case.table}: {case.column} from {' and '.join(case.inputs)}": case
    for case in (
        *(TextCase("products", column, ("title", "text")) for column in ("color", "finish")),
        TextCase("products", "color", ("title",)),
        TextCase("employee_salaries", "department", ("employee_position_title",)),
        TextCase("employee_salaries", "assignment_category", ("employee_position_title", "division")),
        TextCase("employee_salaries", "gender", ("employee_position_title", "division")),
    )
}
PRODUCTS = [name for name, case in TEXT_CASES.items() if "text" in case.inputs]


@cache
def read_public(name: str) -> pd.DataFrame:
    """A table from the folder that `DAGAN_DATA` names."""
    table = pd.read_parquet(next(data_folder().glob(f"*/{name}.parquet")))
    if "date_first_hired" in table:  # the peers cannot read dates from text
        table["date_first_hired"] = pd.to_datetime(table["date_first_hired"], format="%m/%d/%Y")
    return table


def is_category(cells: pd.Series) -> bool:
    return cells.dtype.kind not in "iufM"


def as_numbers(cells: pd.Series) -> pd.Series:
    """Floats; a date becomes days."""
    return (cells - pd.Timestamp(0)) / pd.Timedelta(days=1) if cells.dtype.kind == "M" else cells.astype(float)
