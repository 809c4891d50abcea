"""What a fill rests on, found by taking columns and words away and asking the whole imputer again."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from dagan_core.imputation.ensemble import Ensemble
from dagan_core.scoring.ngrams import split_words

MOST_ROWS = 100  # this and the next are time limits
WORDS_FOR_A_CELL, WORDS_FOR_MANY = 300, 30  # that are tried, in each text column


@dataclass(frozen=True)
class Explanation:
    """How far an estimate falls without each input column, and without each word, largest first.

    For a class an `effect` is in log odds; for a number it is in the column's own unit, and for a date in days.
    Over several rows it is the mean, and for a number the mean size.
    """

    columns: pd.Series
    words: pd.DataFrame  # column, word, effect


def explain_class(ensemble: Ensemble, rows: pd.DataFrame, column: int, label: int | None, top: int) -> Explanation:
    """Among coerced `rows`, from those that look most like class `label`; for a number, from any."""
    rows = rows.iloc[:: len(rows) // (50 * MOST_ROWS) + 1]
    if label is None:
        return explain_rows(ensemble, rows.iloc[:: len(rows) // MOST_ROWS + 1], column, None, top)
    probabilities = ensemble.estimate_column(rows, column)
    alike = np.flatnonzero(probabilities.argmax(1) == label)
    if not len(alike):
        alike = np.argsort(-probabilities[:, label])[:10]
    others = rows.iloc[np.setdiff1d(np.arange(len(rows)), alike)]
    return explain_rows(ensemble, rows.iloc[alike[:: len(alike) // MOST_ROWS + 1]], column, label, top, others)


def explain_rows(
    ensemble: Ensemble,
    rows: pd.DataFrame,
    column: int,
    label: int | None,
    top: int,
    others: pd.DataFrame | None = None,
) -> Explanation:
    """The words that are tried are those most typical of `rows`, as against `others`."""
    layout, rows = ensemble.layout, rows.reset_index(drop=True)

    def level(changed: pd.DataFrame) -> np.ndarray:
        estimates = ensemble.estimate_column(changed, column)
        if label is None:
            return estimates[:, 0] * layout.scales[column].spread
        return logit(estimates[:, label].clip(1e-9, 1 - 1e-9))

    before = level(rows)

    def falls(changed: pd.DataFrame) -> np.ndarray:
        fall = before[changed.index] - level(changed)
        return (np.abs(fall) if label is None and len(rows) > 1 else fall) / len(rows)

    names = [name for name in layout.request.inputs if name != layout.columns[column].name]
    columns = {name: falls(rows.assign(**{name: rows[name].where(np.zeros(len(rows), bool))})).sum() for name in names}
    words = []
    for name in (layout.columns[position].name for position in layout.texts):
        texts = _words(rows[name])
        tried = _typical_words(texts, [] if others is None else _words(others[name]))
        if pairs := [(row, word) for word in tried for row, text in enumerate(texts) if word in text]:
            shorter = [" ".join(other for other in texts[row] if other != word) for row, word in pairs]
            fall = pd.Series(falls(rows.iloc[[row for row, _ in pairs]].assign(**{name: shorter})))
            words += [(name, *each) for each in fall.groupby(np.array([word for _, word in pairs])).sum().items()]
    ranked = pd.DataFrame(words, columns=["column", "word", "effect"]).astype({"effect": float})
    order = None if label is not None else np.abs
    return Explanation(
        pd.Series(columns, dtype=float, name="effect").sort_values(ascending=False, key=order),
        ranked.sort_values("effect", ascending=False, key=order, ignore_index=True).head(top),
    )


def _words(cells: pd.Series) -> list[list[str]]:
    return [split_words(text) for text in cells.fillna("")]


def _typical_words(texts: list[list[str]], others: list[list[str]]) -> list[str]:
    inside, outside = (Counter(word for text in each for word in dict.fromkeys(text)) for each in (texts, others))
    excess = {word: count / len(texts) - outside[word] / max(len(others), 1) for word, count in inside.items()}
    return sorted(excess, key=lambda word: -excess[word])[: WORDS_FOR_MANY if len(texts) > 1 else WORDS_FOR_A_CELL]
