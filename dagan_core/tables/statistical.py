"""Stata, SPSS and SAS files, through ReadStat. Their system, extended and user-defined missing values are gaps."""

from collections.abc import Iterator
from typing import IO, Any

import pandas as pd

from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import cell_text
from dagan_core.tables.file_settings import FileSettings
from dagan_core.tables.layout import refuse_width
from dagan_core.tables.records import as_column, plain_cell

_READERS = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
# Below this share of labelled cells, the labels only annotate some values of a scale, such as its two ends.
_LABELLED_SHARE = 0.9


def read_statistical(stream: IO[bytes], suffix: str, settings: FileSettings) -> Iterator[pd.DataFrame]:
    """The file's table, with labels in place of the codes of its labelled categories."""
    import pyreadstat

    program, reader = _READERS[suffix]
    # These files name their own encoding, so the setting is passed on only where it corrects that.
    options = {} if settings.encoding == "utf-8" or suffix == ".por" else {"encoding": settings.encoding}
    try:
        columns, metadata = getattr(pyreadstat, reader)(stream, output_format="dict", **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise InputError(f"this is not a whole {program} file; copy it again. Its reader says: {error}") from error
    refuse_width(len(columns))
    labels = metadata.variable_value_labels
    yield pd.DataFrame({name: _column(cells, labels.get(name, {})) for name, cells in columns.items()})


def _column(cells: list[Any], labels: dict[Any, str]) -> pd.Series:
    cells = [plain_cell(cell) for cell in cells]
    observed = [cell for cell in cells if cell is not None] if labels else []
    if observed and sum(cell in labels for cell in observed) >= _LABELLED_SHARE * len(observed):
        cells = [labels.get(cell) or cell_text(cell) for cell in cells]
    return as_column(cells)
