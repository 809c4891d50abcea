"""What an imputation run is asked to do."""

from pathlib import Path, PurePosixPath
from typing import Self

from pydantic import Field, field_validator

from dagan.tasks.config.settings import Section, check_model_name, model_name_for
from dagan.tasks.runtime.files import absolute
from dagan_core.imputation.settings import ImputerSettings
from dagan_core.tables.settings import TableSettings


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
