"""Fitting the encoding of a source's dates and text."""

import numpy as np
import pandas as pd
from scipy import sparse

from dagan_core.fitting.nb_svm import fit_class_scores
from dagan_core.scoring.calendar_parts import repeating_parts
from dagan_core.scoring.encoding import Encoding, encode_cells
from dagan_core.scoring.ngrams import Ngrams
from dagan_core.scoring.privacy import fewest_people
from dagan_core.scoring.schema import Schema
from dagan_core.scoring.text_scores import FOLDS, TextScores, fold_of
from dagan_core.splits import NO_KEY

MOST_NGRAMS, MOST_SCORES, MOST_TEXTS = 40_000, 20, 100_000  # memory limits, for each text column


def fit_encoding(
    schema: Schema, rows: pd.DataFrame, labels: np.ndarray, training: np.ndarray, groups: np.ndarray | None
) -> Encoding:
    """Fit on the coerced `rows` that `training` marks. Rows with one hash in `groups` are one person's."""
    assert schema.label is not None
    calendar, texts = {}, {}
    for column in schema.columns:
        cells = rows[column.name]
        if column.kind == "date":
            calendar[column.name] = repeating_parts(encode_cells(column, cells[training]))
        elif column.kind == "text" and len(observed := np.flatnonzero(training & cells.notna())):
            chosen = observed[:: len(observed) // MOST_TEXTS + 1]
            people = chosen if groups is None else np.where(groups[chosen] == NO_KEY, chosen, groups[chosen])
            classes = len(schema.label.classes)
            texts[column.name] = _fit_text_scores(cells.iloc[chosen].tolist(), labels[chosen], people, classes)
    return Encoding(schema, calendar, texts)


def _fit_text_scores(texts: list[str], labels: np.ndarray, people: np.ndarray, classes: int) -> TextScores:
    ngrams = Ngrams.fit(texts, "words", MOST_NGRAMS, fewest_people(len(np.unique(people))), people.tolist())
    features = sparse.csr_array(tuple(ngrams.encode(texts)), shape=(len(texts), len(ngrams.vocabulary)))
    folds = fold_of(texts)
    weights = np.stack([fit_class_scores(features[folds != f], labels[folds != f], classes) for f in range(FOLDS)])
    if classes == 2:
        weights = weights[:, :, 1:]
    elif classes > MOST_SCORES:
        scores = features @ weights.mean(0)[:-1]
        weights = weights @ np.linalg.eigh(np.cov(scores.T, bias=True))[1][:, -MOST_SCORES:]
    return TextScores(ngrams, weights.astype(np.float16))
