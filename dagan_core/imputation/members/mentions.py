"""A shortlist of classes for each row, described by where their own names appear in its text.

"Color: Gray" says more than any weight on "gray" can, and says it for a class with three rows as well as for one with
a thousand. Each (row, class) pair becomes one example, so the trees that judge them share what they learn among all
classes, and their cost does not grow with the number of classes.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from dagan_core.imputation.layout import Inputs
from dagan_core.scoring.ngrams import split_words

SHORTLIST = 5
FAR = 30  # words; stands for any greater distance
FACTS = 8  # that `_find_mentions` gives for a class
UNMENTIONED = (0, np.nan, np.nan, np.nan, np.nan, np.nan, np.nan, np.nan)


class Shortlist(NamedTuple):
    classes: np.ndarray  # (rows, candidates)
    features: np.ndarray  # (rows * candidates, features); the first is the class
    start: np.ndarray  # (rows * candidates, 2) the linear model's logits against and for each

    def rerank(self, probabilities: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """`probabilities` with the candidates' share divided anew, by (rows * candidates, 2) `logits`."""
        rows, proba = np.arange(len(self.classes))[:, None], expit(logits[:, 1]).reshape(self.classes.shape)
        reranked = probabilities.copy()
        total = probabilities[rows, self.classes].sum(1, keepdims=True)
        reranked[rows, self.classes] = total * proba / proba.sum(1, keepdims=True)
        return reranked


def shortlist(inputs: Inputs, column: int, scores: np.ndarray, probabilities: np.ndarray) -> Shortlist:
    """From the linear model's (rows, classes) `scores` and `probabilities`."""
    described = inputs.layout.columns[column]
    names = [split_words(level) for level in described.levels[: scores.shape[1]]]
    by_first_word = defaultdict(list)
    for number, words in enumerate(names):
        if words:
            by_first_word[words[0]].append((number, words))
    heading, count = set(split_words(described.name)), min(SHORTLIST, scores.shape[1])
    classes = np.empty((len(inputs), count), int)
    facts = np.empty((len(inputs), count, len(inputs.texts), FACTS + 2))
    for row in range(len(inputs)):
        texts = [split_words(cells[row]) if inputs.observed[row, at] else [] for at, cells in inputs.texts.items()]
        found = [_find_mentions(words, by_first_word, heading) for words in texts]
        favoured = scores[row].copy()
        favoured[list(set().union(*found))] += 1
        classes[row] = np.argsort(-favoured, kind="stable")[:count]
        for at, (distinct, mentions) in enumerate(zip(map(set, texts), found, strict=True)):
            for place, number in enumerate(classes[row]):
                name = names[number] if number < len(names) else []
                overlap = len(distinct.intersection(name)) / max(len(name), 1)
                facts[row, place, at] = (*mentions.get(number, UNMENTIONED), overlap, len(mentions))
    rows = np.arange(len(inputs))[:, None]
    own, best = scores[rows, classes], np.sort(scores, 1)[:, -2:]
    margins = own - np.where(own == best[:, 1:], best[:, :1], best[:, 1:])
    log_odds = logit(probabilities[rows, classes].astype(float).clip(1e-4, 1 - 1e-4)).ravel()
    rivals = np.repeat(facts[:, :, :, 0].max(1), count, 0), np.repeat(np.fmin.reduce(facts[:, :, :, 3], 1), count, 0)
    features = np.column_stack(
        [
            classes.ravel(),
            own.ravel(),
            margins.ravel(),
            log_odds,
            facts.reshape(classes.size, facts[0, 0].size),
            *rivals,
        ]
    )
    return Shortlist(classes, features, np.column_stack([np.zeros_like(log_odds), log_odds]))


def _find_mentions(
    words: list[str], by_first_word: dict[str, list[tuple[int, list[str]]]], heading: set[str]
) -> dict[int, tuple[float, ...]]:
    """For each class that is named: how often, how early, how near the column's own name, and in a longer name?"""
    spans = [
        (number, start, start + len(name))
        for start, word in enumerate(words)
        for number, name in by_first_word.get(word, ())
        if words[start : start + len(name)] == name
    ]
    headings = [at for at, word in enumerate(words) if word in heading]
    places = defaultdict(list)
    for number, start, end in spans:
        places[number].append((start, end))
    facts: dict[int, tuple[float, ...]] = {}
    for rank, (number, own) in enumerate(places.items()):
        after = min((start - at for start, _ in own[:FAR] for at in headings[:FAR] if at < start), default=FAR)
        before = min((at + 1 - end for _, end in own[:FAR] for at in headings[:FAR] if at >= end), default=FAR)
        start, end = own[0]
        inside = any(other != number and first <= start and end <= last for other, first, last in spans)
        distances = min(after, FAR), min(before, FAR)
        facts[number] = (len(own), start, len(words) - own[-1][1], *distances, rank, inside, end - start)
    return facts
