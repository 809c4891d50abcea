"""A version that a user registered, made to answer like one of DAGAN's."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from dagan_core.evaluation.predictions import CannotLoad, ChampionFault, NoProbabilities, predict

if TYPE_CHECKING:
    from dagan_core.data.datasets import Source

_PREFIX = "proba_"


@dataclass(frozen=True)
class UserModel:
    """An estimator with `predict_proba` and `classes_`, or a pyfunc that returns `proba_<class>` columns."""

    classes: tuple[Any, ...]
    score: Callable[[pd.DataFrame], Any]
    estimator: Any = None

    @classmethod
    def of(cls, estimator: Any) -> Self:
        return cls(tuple(estimator.classes_), lambda rows: estimator.predict_proba(_for(estimator, rows)), estimator)

    @classmethod
    def load(cls, folder: Path, sample: pd.DataFrame) -> Self:
        from mlflow import pyfunc

        try:
            served = pyfunc.load_model(str(folder), suppress_warnings=True)
            estimator = _estimator_in(served)
            if estimator is not None:
                return cls.of(estimator)
            answer = served.predict(_plain(sample))
        except Exception as error:
            raise CannotLoad(f"it failed to load or run ({type(error).__name__}: {error})") from error
        columns = [name for name in getattr(answer, "columns", []) if str(name).startswith(_PREFIX)]
        if not columns:
            raise NoProbabilities(f"it has no `predict_proba`, and returns no `{_PREFIX}<class>` columns")
        classes = tuple(name.removeprefix(_PREFIX) for name in columns)
        return cls(classes, lambda rows: served.predict(_plain(rows))[columns])

    def stand_in(self, source: "Source") -> "UserModel | None":
        """What to judge on the source's holdout, which this model may have seen: a clone that is fitted without it.

        Having seen rows can only flatter a model, so one that does worse than its clone all the same stands for itself.
        """
        assert source.schema.label is not None
        classes, learnt, holdout = source.schema.label.classes, source.parts.learnt, source.parts.holdout
        spelling = {str(label): label for label in self.classes}
        labels = pd.Series([spelling.get(str(label), label) for label in classes]).to_numpy()[source.labels[learnt]]
        try:
            refitted = self.of(_unfitted(self.estimator).fit(_for(self.estimator, source.rows[learnt]), labels))
            answers = [predict(model, source.rows[holdout], classes).proba for model in (refitted, self)]
        except Exception:  # it is the user's code, and whatever it raises means that it cannot be fitted again
            return None
        losses = [source.task.row_losses(source.labels[holdout], proba).sum() for proba in answers]
        return refitted if losses[0] >= losses[1] else self

    def predict_proba(self, rows: pd.DataFrame) -> np.ndarray:
        """(rows, classes)."""
        try:
            return np.asarray(self.score(rows), dtype=float)
        except Exception as error:
            raise ChampionFault(f"the registered model raised {type(error).__name__}: {error}") from error

    def predict_frame(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The same columns as `Model.predict_frame`."""
        probabilities = self.predict_proba(rows)
        frame = pd.DataFrame(probabilities, rows.index, [f"{_PREFIX}{label}" for label in self.classes])
        frame.insert(0, "prediction", [self.classes[at] for at in probabilities.argmax(axis=1)])
        return frame


def _estimator_in(served: Any) -> Any:
    try:
        estimator = served.get_raw_model()
    except NotImplementedError:
        return None
    return estimator if hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_") else None


def _unfitted(estimator: Any) -> Any:
    from sklearn.base import clone
    from sklearn.frozen import FrozenEstimator

    fresh = clone(estimator)
    if any(isinstance(part, FrozenEstimator) for part in (fresh, *fresh.get_params().values())):
        raise TypeError("a frozen estimator keeps what it has learnt")
    return fresh


def _for(estimator: Any, rows: pd.DataFrame) -> pd.DataFrame:
    """The columns that the estimator was fitted on, in its order."""
    if type(estimator).__module__.startswith(("lightgbm", "xgboost")):
        # These want the categorical columns that they were fitted on, where a pipeline's encoders want strings.
        return rows.reindex(columns=getattr(estimator, "feature_names_in_", rows.columns))
    return _plain(rows).reindex(columns=getattr(estimator, "feature_names_in_", rows.columns))


def _plain(rows: pd.DataFrame) -> pd.DataFrame:
    """Columns typed as `pandas.read_csv` would have them, which is most likely how the model was trained."""
    plain = rows.copy()
    for name in rows.select_dtypes(["category", "str", "object"]):
        cells = rows[name].astype(object)
        try:
            plain[name] = pd.to_numeric(cells)
        except (ValueError, TypeError):
            plain[name] = cells
    return plain
