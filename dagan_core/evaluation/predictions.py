"""Any model's answers, in the order of the source's classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from dagan_core.scoring.errors import InputError


class Classifier(Protocol):
    """What the evaluation needs of a model. One with a `decide` of its own, for a threshold, is judged by that."""

    @property
    def classes(self) -> Sequence[Any] | np.ndarray: ...

    def predict_proba(self, frame: pd.DataFrame, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Predictions:
    """`proba` has shape (rows, classes); `predicted` holds a class index for each row."""

    proba: np.ndarray
    predicted: np.ndarray


def predict(model: Classifier, rows: pd.DataFrame, classes: Sequence[Any]) -> Predictions:
    """Score `rows`. A class that the model never knew has probability 0; what it gives to any other class is lost."""
    known = {spelling: at for at, label in enumerate(model.classes) for spelling in (str(label), label)}
    positions = np.array([known.get(label, known.get(str(label), -1)) for label in classes])
    if (positions < 0).all():
        raise InputError("it has no class in common with the source")
    own = np.asarray(model.predict_proba(rows), dtype=float) if len(rows) else np.empty((0, len(model.classes)))
    if own.shape != (len(rows), len(model.classes)) or not np.isfinite(own).all():
        raise InputError("it did not give every row a probability for each of its classes")
    proba = np.where(positions < 0, 0, np.clip(own[:, positions], 0, 1))
    if not hasattr(model, "decide"):
        return Predictions(proba, proba.argmax(axis=1))
    chosen = model.decide(own)[:, None] == positions
    return Predictions(proba, np.where(chosen.any(axis=1), chosen.argmax(axis=1), proba.argmax(axis=1)))
