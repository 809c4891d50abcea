"""What a table's columns are taken for."""

from typing import Literal

from pydantic import Field

from dagan_core.tables.file_settings import FileSettings, Text


class TableSettings(FileSettings):
    """Settings for reading files and inferring the schema. The defaults suit most tables."""

    id: Text = Field(default="", description="The column that names each row. By default it is found.")
    group: Text = Field(default="", description="The column that says whose each row is. By default it is found.")
    time: Text = Field(default="", description="The date or number that puts the rows in order of time.")
    ignore: list[Text] = Field(default=[], description="Columns that are not used as features.")
    types: dict[Text, Literal["number", "category", "boolean", "date", "text"]] = Field(
        default={}, description="The type of a column, where the inferred one is wrong."
    )
    missing: list[Text] = Field(default=[], description="Values that mean a gap in every column, such as -999.")
    missing_by_column: dict[Text, list[Text]] = Field(default={}, description="Values that mean a gap in one column.")
    date_order: Literal["auto", "dmy", "mdy"] = Field(
        default="auto", description="Whether 01/02/2024 has the day or the month first, where the dates do not show it."
    )
