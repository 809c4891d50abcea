"""Any model's answers, in the order of the source's classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from dagan_core.scoring.correction import Correction
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.model import Model
from dagan_core.scoring.schema import Schema


class ChampionFault(InputError):
    """A model cannot be judged. The message may quote cells, so only the type's `clause` goes to the registry."""

    clause: ClassVar[str] = "refuses these rows (`dagan predict` on the source shows why)"


class CannotLoad(ChampionFault):
    clause = "failed to load or run (`dagan predict` on the source shows why)"


class NoProbabilities(ChampionFault):
    clause = "does not give every row a probability for each of its classes"


class NoCommonClass(ChampionFault):
    clause = "has no class in common with the source"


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

    @classmethod
    def of(cls, model: Classifier, proba: np.ndarray) -> Self:
        """From probabilities that are in the model's own order."""
        return cls(proba, model.decide(proba) if hasattr(model, "decide") else proba.argmax(axis=1))


def at_site(model: Classifier, name: str) -> Classifier:
    """The model that serves a site: its own, or else the general one."""
    return model.sites.get(name, model) if isinstance(model, Model) else model


def correction_of(model: Classifier) -> Correction | None:
    return model.correction if isinstance(model, Model) else None


def uncorrected(model: Classifier) -> Classifier:
    return replace(model, correction=None) if isinstance(model, Model) else model


def schema_of(model: Classifier) -> Schema | None:
    return model.schema if isinstance(model, Model) else None


def predict(model: Classifier, rows: pd.DataFrame, classes: Sequence[Any]) -> Predictions:
    """Score `rows`. A class that the model never knew has probability 0; what it gives to any other class is lost."""
    known = {spelling: at for at, label in enumerate(model.classes) for spelling in (str(label), label)}
    positions = np.array([known.get(label, known.get(str(label), -1)) for label in classes])
    if (positions < 0).all():
        raise NoCommonClass(f"the model {NoCommonClass.clause}")
    own = np.asarray(model.predict_proba(rows), dtype=float) if len(rows) else np.empty((0, len(model.classes)))
    if own.shape != (len(rows), len(model.classes)) or not np.isfinite(own).all():
        raise NoProbabilities(f"the model {NoProbabilities.clause}")
    proba = np.where(positions < 0, 0, np.clip(own[:, positions], 0, 1))
    if not hasattr(model, "decide"):
        return Predictions(proba, proba.argmax(axis=1))
    chosen = model.decide(own)[:, None] == positions
    return Predictions(proba, np.where(chosen.any(axis=1), chosen.argmax(axis=1), proba.argmax(axis=1)))
