"""Free text as the words, pairs of words or runs of letters that it holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple, Self

import numpy as np

Unit = Literal["words", "characters"]

LONGEST_TEXT = 20_000  # characters; the rest is not read
# Thai, Japanese and Chinese put no spaces between words, so each of their characters stands alone.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u9fff"
# `\w` leaves out the vowel marks of Arabic, Hebrew and the Indic scripts, which would cut their words apart.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(f"[{_UNSPACED}]|(?:[^\\W_{_UNSPACED}]|[{_MARKS}])+|[\u2600-\u27bf\U0001f300-\U0001faff]")
_ASCII_WORD = re.compile("[a-z0-9]+")


def split_words(text: str) -> list[str]:
    """The text's words in lower case, without punctuation."""
    text = text[:LONGEST_TEXT].casefold()
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)


def find_ngrams(text: str, unit: Unit) -> set[str]:
    """Words and pairs of them, or each word's runs of three and four characters."""
    words = split_words(text)
    if unit == "words":
        return {*words, *map(" ".join, pairwise(words))}
    padded = [f" {word} " for word in set(words)]
    return {word[at : at + size] for word in padded for size in (3, 4) for at in range(len(word) - size + 1)}


class Bags(NamedTuple):
    """Sparse rows, in the order that `scipy.sparse.csr_array` takes: row i is entries `starts[i]:starts[i + 1]`."""

    values: np.ndarray
    places: np.ndarray
    starts: np.ndarray


@dataclass(frozen=True)
class Ngrams:
    """A vocabulary. A text is the set of its n-grams, scaled to unit length before the unknown ones are dropped."""

    unit: Unit
    vocabulary: list[str]

    @classmethod
    def fit(
        cls, texts: Iterable[str], unit: Unit, most: int, fewest: int = 1, people: Iterable[Hashable] | None = None
    ) -> Self:
        """Keep the n-grams that at least `fewest` people have, raising that bar until `most` are left.

        `people` says whose each text is. Without it, every text is another person's.
        """
        written = defaultdict(list)
        for person, text in enumerate(texts) if people is None else zip(people, texts, strict=True):
            written[person].append(text)
        counts: Counter[str] = Counter()
        for own in written.values():
            counts.update(set().union(*(find_ngrams(text, unit) for text in own)))
        if len(counts) > most:
            fewest = max(fewest, sorted(counts.values())[-most - 1] + 1)
        return cls(unit, sorted(ngram for ngram, count in counts.items() if count >= fewest))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {ngram: place for place, ngram in enumerate(self.vocabulary)}

    def encode(self, texts: Sequence[str]) -> Bags:
        known, rows, scales = self._places, [], []
        for text in texts:
            found = find_ngrams(text, self.unit)
            rows.append(np.array(sorted(known[ngram] for ngram in found if ngram in known), np.int32))
            scales.append(max(len(found), 1) ** -0.5)
        lengths = [len(row) for row in rows]
        places = np.concatenate(rows) if rows else np.empty(0, np.int32)
        return Bags(np.repeat(np.array(scales, np.float32), lengths), places, np.cumsum([0, *lengths], dtype=np.int32))
