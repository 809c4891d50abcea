"""What an imputation run is asked to do, and what it reports."""

from pathlib import Path, PurePosixPath
from typing import Self

from pydantic import BaseModel, Field, field_validator

from dagan.tasks.config.settings import Section, check_model_name, model_name_for
from dagan.tasks.runtime.files import absolute
from dagan_core.settings import Effort
from dagan_core.tables.settings import TableSettings


class ImputerSettings(Section):
    """Which gaps are filled, and how hard the imputer tries."""

    columns: list[str] = Field([], title="Columns to fill", description="If empty, every column with gaps.")
    inputs: list[str] = Field([], title="Columns to read", description="If empty, all.")
    min_precision: float = Field(
        0,
        ge=0,
        le=1,
        title="Minimum precision",
        description="Fill a category only where this share of fills is right on unseen rows. 0 fills every gap.",
    )
    correct_label_shift: bool = Field(
        False, title="Correct label shift", description="Allow for another mix of classes in the rows with gaps."
    )
    effort: Effort = Field("default", description="`fast` trains less. `best` searches settings until the time limit.")
    time_limit: float = Field(0, ge=0, description="Seconds for fitting. 0 is no limit, or 300 for effort `best`.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed and table give the same fills.")


class ImputeSettings(Section):
    """Fill the gaps of a table, and register the imputer."""

    file: str = Field(min_length=1, title="Table", description="A path on the machine that runs the flow.")
    out: str = Field(min_length=1, title="Output", description="The suffix names the format: .csv, .parquet, .xlsx.")
    train: str = Field("", title="Training table", description="The table to learn from. If empty, the table itself.")
    name: str = Field("", title="Model name", description="If empty, the training table's name and `-imputer`.")
    imputer: ImputerSettings = Field(ImputerSettings(), title="Filling")
    table: TableSettings = Field(TableSettings(), title="Reading tables")

    _check_name = field_validator("name")(check_model_name)

    @property
    def model(self) -> str:
        """The registered model's name."""
        return self.name or model_name_for(f"{PurePosixPath(self.train or self.file).name.partition('.')[0]}-imputer")

    def anchored(self) -> Self:
        paths = {field: absolute(getattr(self, field), Path.cwd()) for field in ("file", "out", "train")}
        return self.model_copy(update=paths)


class ColumnQuality(BaseModel):
    """A row of `Imputer.quality_`. A column with too few held-out cells has no figures."""

    type: str
    cells: int
    metric: str
    verdict: str
    models: str
    error: float | None = None
    baseline_error: float | None = None
    gain: float | None = None
    precision: float | None = None
    coverage: float | None = None


class Quality(BaseModel):
    columns: dict[str, ColumnQuality]


class FilledColumn(BaseModel):
    """A column with gaps. One that has no model has no `quality`."""

    gaps: int
    filled: int
    label_shift: bool
    quality: ColumnQuality | None


class Imputed(BaseModel):
    """What was written. `version` is None where nothing was registered."""

    out: str
    rows: int
    columns: dict[str, FilledColumn]
    notes: list[str]
    name: str | None = None
    version: int | None = None

    @property
    def headline(self) -> str:
        gaps, filled = (sum(getattr(each, count) for each in self.columns.values()) for count in ("gaps", "filled"))
        return f"Filled {filled:,} of {gaps:,} gaps in {self.rows:,} rows, and wrote them to {self.out}"

    def as_table(self) -> tuple[list[str], list[list[str]]]:
        """Headers and rows, for people."""
        rows = []
        for name, column in self.columns.items():
            quality, errors = column.quality, ["", ""]
            if quality and quality.error is not None:
                form = "{:.1%} wrong" if quality.metric == "share wrong" else quality.metric + " {:,.4g}"
                errors = [form.format(quality.error), form.format(quality.baseline_error)]
            verdict = (quality.verdict if quality else "not filled") + "; its classes have shifted" * column.label_shift
            if quality and quality.precision is not None and column.filled < column.gaps:
                verdict += f"; {quality.precision:.1%} right where it fills"
            rows.append([name, f"{column.gaps:,}", f"{column.filled:,}", *errors, verdict])
        return ["Column", "Gaps", "Filled", "Held-out error", "By the mean or mode", "Verdict"], rows
