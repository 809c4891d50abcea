"""The entry point through which MLflow loads a registered version."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .errors import InputError
from .model import Model


def as_frame(rows: Any) -> pd.DataFrame:
    """Rows in any form that MLflow's scoring server passes on: a frame, one record, records, or columns by name."""
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, dict):
        is_record = all(np.ndim(value) == 0 for value in rows.values())
        return pd.DataFrame({name: [np.asarray(value).item()] for name, value in rows.items()} if is_record else rows)
    if isinstance(rows, list | np.ndarray) and all(isinstance(row, dict) for row in rows):
        return pd.DataFrame(list(rows))
    raise InputError(f"Rows must come with their column names, as a DataFrame or records. Got {type(rows).__name__}.")


@contextmanager
def bad_requests() -> Iterator[None]:
    """Refused input becomes status 400 with its cause. MLflow's server hides the message of any error but its own."""
    try:
        yield
    except InputError as error:
        from mlflow.exceptions import MlflowException

        class BadRequest(MlflowException, InputError):
            """Still an `InputError`, for a caller in Python."""

        raise BadRequest.invalid_parameter_value(str(error)) from None


class _Served:
    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, rows: Any) -> pd.DataFrame:
        with bad_requests():
            return self.model.predict_frame(as_frame(rows))


def _load_pyfunc(data_path: str) -> _Served:
    return _Served(Model.load(Path(data_path)))
