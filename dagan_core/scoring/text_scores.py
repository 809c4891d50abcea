"""A text column as a few numbers: what a linear model on its words says about the label."""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .ngrams import Ngrams, split_words

FOLDS = 5


def fold_of(texts: Sequence[str]) -> np.ndarray:
    """(texts,) which model scores each text. Texts with the same words share a fold."""
    return np.array([zlib.crc32(" ".join(split_words(text)).encode()) % FOLDS for text in texts], int)


@dataclass(frozen=True, eq=False)
class TextScores:
    """One linear model for each fold, fitted on the texts of the other folds.

    A text is always scored by the model of its own fold. So no training row is scored by a model that saw its label,
    and training rows and new rows get scores of the same quality from the same function.
    """

    ngrams: Ngrams
    weights: np.ndarray  # (FOLDS, n-grams + 1, width) float16; the last row of each is the intercept

    @property
    def width(self) -> int:
        return int(self.weights.shape[2])

    def __call__(self, cells: pd.Series) -> np.ndarray:
        """(rows, width) from coerced cells; NaN for a gap."""
        codes, distinct = pd.factorize(cells)
        texts = distinct.tolist()
        bags, scores = self.ngrams.encode(texts), np.full((len(texts) + 1, self.width), np.nan)
        for row, fold in enumerate(fold_of(texts)):
            entries = slice(bags.starts[row], bags.starts[row + 1])
            scores[row] = bags.values[entries].astype(float) @ self.weights[fold, bags.places[entries]]
            scores[row] += self.weights[fold, -1]
        return scores[codes]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TextScores) and self.to_dict() == other.to_dict()

    def to_dict(self) -> dict[str, Any]:
        weights = base64.b64encode(self.weights.astype("<f2").tobytes()).decode()
        return {"vocabulary": self.ngrams.vocabulary, "weights": weights}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        weights = np.frombuffer(base64.b64decode(stored["weights"]), "<f2")
        return cls(Ngrams("words", stored["vocabulary"]), weights.reshape(FOLDS, len(stored["vocabulary"]) + 1, -1))
