"""The entry point through which MLflow loads a registered imputer."""

from typing import Any

import pandas as pd

from dagan_core.imputation.imputer import Imputer
from dagan_core.scoring.pyfunc import as_frame


class _Served:
    def __init__(self, imputer: Imputer) -> None:
        self.imputer = imputer

    def predict(self, rows: Any) -> pd.DataFrame:
        """The rows with their gaps filled. A JSON record may leave out the keys that are to be filled."""
        frame, request = as_frame(rows), self.imputer.ensemble_.layout.request
        present = request.schema.locate(frame)
        return self.imputer.transform(frame.assign(**{name: None for name in request.outputs if name not in present}))


def _load_pyfunc(data_path: str) -> _Served:
    return _Served(Imputer.load(data_path))
