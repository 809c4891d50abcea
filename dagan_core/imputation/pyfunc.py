"""The entry point through which MLflow loads a registered imputer."""

from typing import Any

import pandas as pd

from dagan_core.imputation.imputer import Imputer
from dagan_core.scoring.pyfunc import as_frame, bad_requests


class _Served:
    def __init__(self, imputer: Imputer) -> None:
        self.imputer = imputer

    def predict(self, rows: Any) -> pd.DataFrame:
        """The rows with their gaps filled. A JSON record may leave out the keys that are to be filled."""
        with bad_requests():
            frame, request = as_frame(rows), self.imputer.ensemble_.layout.request
            present = request.schema.locate(frame)
            absent = {name: None for name in request.outputs if name not in present}
            return self.imputer.transform(frame.assign(**absent))


def _load_pyfunc(data_path: str) -> _Served:
    return _Served(Imputer.load(data_path))
