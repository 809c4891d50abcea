"""What an imputation run is asked to do."""

from pathlib import Path, PurePosixPath
from typing import Self

from pydantic import Field, field_validator, model_validator

from dagan.tasks.config.settings import Location, Section, check_model_name, model_name_for
from dagan.tasks.runtime.files import absolute
from dagan_core.imputation.settings import ImputerSettings
from dagan_core.tables.settings import TableSettings


class ImputeSettings(Section):
    """Fill the gaps of a table, and register the imputer."""

    file: Location = Field(min_length=1, title="Table", description="A path on the machine that runs the flow.")
    out: Location = Field(
        min_length=1, title="Output", description="The suffix names the format: .csv, .parquet, .xlsx."
    )
    train: Location = Field(
        "", title="Training table", description="The table to learn from. If empty, the table itself."
    )
    name: str = Field("", title="Model name", description="If empty, the training table's name and `-imputer`.")
    mark: bool = Field(False, title="Mark the fills", description="Add a column that names each row's filled cells.")
    draws: int = Field(
        0,
        ge=0,
        le=1_000,
        title="Draws",
        description="Write this many completions, drawn at random, one below another. 0 writes the best fills, once.",
    )
    imputer: ImputerSettings = Field(ImputerSettings(), title="Filling")
    table: TableSettings = Field(TableSettings(), title="Reading tables")

    _check_name = field_validator("name")(check_model_name)

    @model_validator(mode="after")
    def _draws_fill_every_gap(self) -> Self:
        if self.draws and self.imputer.min_precision:
            raise ValueError("draws fill every gap at random, so they cannot keep a min_precision. Give one of the two")
        return self

    @property
    def model(self) -> str:
        """The registered model's name."""
        return self.name or model_name_for(f"{PurePosixPath(self.train or self.file).name.partition('.')[0]}-imputer")

    def anchored(self) -> Self:
        paths = {field: absolute(getattr(self, field), Path.cwd()) for field in ("file", "out", "train")}
        return self.model_copy(update=paths)
