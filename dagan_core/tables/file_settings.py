"""How a table is found in its file."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator


def _as_text(value: Any) -> Any:
    """A config file gives -999 as a number."""
    return str(value) if isinstance(value, int | float) else value


Text = Annotated[str, BeforeValidator(_as_text)]


class FileSettings(BaseModel):
    """Settings for reading files. The defaults suit most files."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    encoding: str = Field(default="utf-8", description="The encoding of text files, such as cp1252 or utf-16.")
    separator: Literal["auto", ",", ";", "\t", "|", " "] = Field(
        default="auto", description="The separator of text files. A space stands for any run of spaces and tabs."
    )
    decimal: Literal["auto", ".", ","] = Field(default="auto", description="The decimal mark of text files.")
    header_row: int = Field(default=0, ge=0, description="The row that holds the header, from 1; 0 finds it.")
    header: Literal["auto", "present", "absent"] = Field(
        default="auto", description="Whether a header names the columns. If absent, they are column_1, column_2, ..."
    )
    second_row: Literal["auto", "units", "names", "record"] = Field(
        default="auto", description="What the row under the header is, where it does not look like a record."
    )
    notes: Literal["auto", "skip", "records"] = Field(
        default="auto", description="What to do with last rows that look like notes under the table."
    )
    sheet: Text = Field(default="", description="The sheet to read in a workbook that has several tables; * for all.")
    subfolders: bool = Field(default=False, description="Whether a folder's table includes those of its subfolders.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not a text encoding; try utf-8, cp1252 or utf-16") from None
        return codecs.lookup(name).name
