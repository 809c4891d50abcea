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
    separator: Literal["auto", ",", ";", "\t", "|"] = Field(default="auto", description="The separator of text files.")
    decimal: Literal["auto", ".", ","] = Field(default="auto", description="The decimal mark of text files.")
    header_row: int = Field(default=0, ge=0, description="The row that holds the header, from 1; 0 finds it.")
    sheet: Text = Field(default="", description="The sheet to read, in a workbook that has several tables.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not a text encoding; try utf-8, cp1252 or utf-16") from None
        return codecs.lookup(name).name
