"""Ways to turn a column into features, beyond the scaled number or embedded category that every column gets."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from dagan_core.scoring.calendar_parts import phase, repeating_parts
from dagan_core.scoring.encoding import DAY, EPOCH
from dagan_core.scoring.ngrams import Ngrams, Unit, split_words
from dagan_core.scoring.privacy import FEWEST_PEOPLE
from dagan_core.scoring.schema import Column

Block = np.ndarray | sparse.csr_array

FEWEST_WORDY_LEVELS = 30
LONGEST_SPELLED_TEXT = 120  # mean characters; in longer texts runs of letters cost much and add little
MOST_SPELLED_TEXTS = 50_000


class Featurizer(ABC):
    """Subclass this to add features of your own. It is given a column's observed cells only, never a gap."""

    def fit(self, cells: pd.Series) -> Self:
        """Learn from the training cells, and return self. Their index is equal for the cells of one person."""
        return self

    @abstractmethod
    def transform(self, cells: pd.Series) -> Any:
        """(cells, features) finite numbers, as an array or a SciPy sparse matrix."""

    def to_dict(self) -> dict[str, Any]:
        """What `from_dict` needs, as JSON values. By default, the instance's attributes."""
        return dict(vars(self))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        featurizer = cls.__new__(cls)
        vars(featurizer).update(stored)
        return featurizer


@dataclass
class Words(Featurizer):
    """Which words and pairs of words a cell holds, of the `most` commonest that `fewest` people have."""

    unit: ClassVar[Unit] = "words"
    most: int = 100_000
    fewest: int = field(default=FEWEST_PEOPLE, init=False, repr=False)
    ngrams: Ngrams = field(default=Ngrams("words", []), init=False, repr=False)

    def fit(self, cells: pd.Series) -> Self:
        written = pd.DataFrame({"text": cells.astype(str).array, "person": cells.index}).drop_duplicates()
        written = written.groupby("text", sort=False).head(self.fewest)  # more copies of a text change nothing
        self.ngrams = Ngrams.fit(written["text"], self.unit, self.most, self.fewest, written["person"])
        return self

    def transform(self, cells: pd.Series) -> sparse.csr_array:
        codes, texts = pd.factorize(cells.astype(str))
        bags = self.ngrams.encode(texts.tolist())
        return sparse.csr_array(tuple(bags), shape=(len(texts), len(self.ngrams.vocabulary)))[codes]

    def to_dict(self) -> dict[str, Any]:
        return {"most": self.most, "vocabulary": self.ngrams.vocabulary}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        featurizer = cls(stored["most"])
        featurizer.ngrams = Ngrams(cls.unit, stored["vocabulary"])
        return featurizer


class Characters(Words):
    """Which runs of three and four characters a cell holds. They survive misspelling and find parts of codes."""

    unit = "characters"


@dataclass
class Lstm(Featurizer):
    """A cell's first `length` words in order, for an LSTM that is trained as part of the network."""

    length: int = 48
    most: int = 10_000
    fewest: int = field(default=FEWEST_PEOPLE, init=False, repr=False)
    vocabulary: list[str] = field(default_factory=list, init=False, repr=False)

    def fit(self, cells: pd.Series) -> Self:
        texts = zip(cells.index, cells.astype(str), strict=True)
        uses = dict.fromkeys((word, person) for person, text in texts for word in split_words(text)[: self.length])
        counts = Counter(word for word, _ in uses)
        self.vocabulary = sorted(word for word, count in counts.most_common(self.most) if count >= self.fewest)
        return self

    def transform(self, cells: pd.Series) -> np.ndarray:
        """(cells, length) word numbers: 0 past the end, 1 for an unknown word."""
        known = {word: number for number, word in enumerate(self.vocabulary, 2)}
        numbers = np.zeros((len(cells), self.length), np.float32)
        for row, text in zip(numbers, cells.astype(str), strict=True):
            words = split_words(text)[: self.length]
            row[: len(words)] = [known.get(word, 1) for word in words]
        return numbers


@dataclass
class Calendar(Featurizer):
    """A date's hour, weekday and season, each as a point on a circle."""

    parts: list[str] = field(default_factory=list, init=False, repr=False)

    def fit(self, cells: pd.Series) -> Self:
        self.parts = repeating_parts((cells.to_numpy() - EPOCH) / DAY)
        return self

    def transform(self, cells: pd.Series) -> np.ndarray:
        days = (cells.to_numpy() - EPOCH) / DAY
        angles = 2 * np.pi * np.array([phase(days, part) for part in self.parts]).reshape(len(self.parts), len(days))
        return np.vstack([np.sin(angles), np.cos(angles)]).T


BUILT_IN: dict[str, type[Featurizer]] = {"words": Words, "characters": Characters, "lstm": Lstm, "calendar": Calendar}


def default_featurizers(column: Column, cells: pd.Series) -> Sequence[Featurizer]:
    """For a column with these observed cells. A category of many levels is read as text too, for its rare levels."""
    if column.kind == "date":
        return [Calendar()]
    if column.kind == "text":
        short = len(cells) <= MOST_SPELLED_TEXTS and cells.str.len().mean() <= LONGEST_SPELLED_TEXT
        return [Words(), Characters(30_000)] if short else [Words()]
    return [Words(), Characters(30_000)] if len(column.levels) >= FEWEST_WORDY_LEVELS else []
