"""Fitting the encoding of a source's dates and text."""

import numpy as np
import pandas as pd
from scipy import sparse

from dagan_core.fitting.nb_svm import fit_class_scores
from dagan_core.scoring.calendar_parts import repeating_parts
from dagan_core.scoring.encoding import Encoding, encode_cells
from dagan_core.scoring.ngrams import Ngrams
from dagan_core.scoring.schema import Schema
from dagan_core.scoring.text_scores import FOLDS, TextScores, fold_of

MOST_NGRAMS, MOST_SCORES, MOST_TEXTS = 40_000, 20, 100_000  # memory limits, for each text column


def needs_fitting(schema: Schema) -> bool:
    """Whether `fit_encoding` has anything to learn from rows. Choosing them takes seconds in a large table."""
    return any(column.kind in ("date", "text") for column in schema.columns)


def fit_encoding(schema: Schema, rows: pd.DataFrame, labels: np.ndarray) -> Encoding:
    """Fit on coerced `rows` whose `labels` may be learned from."""
    assert schema.label is not None
    calendar, texts = {}, {}
    for column in schema.columns:
        observed = rows[column.name].notna().to_numpy()
        if column.kind == "date":
            calendar[column.name] = repeating_parts(encode_cells(column, rows[column.name]))
        elif column.kind == "text" and observed.any():
            chosen = np.flatnonzero(observed)[:: int(observed.sum()) // MOST_TEXTS + 1]
            cells = rows[column.name].iloc[chosen].tolist()
            texts[column.name] = _fit_text_scores(cells, labels[chosen], len(schema.label.classes))
    return Encoding(schema, calendar, texts)


def _fit_text_scores(texts: list[str], labels: np.ndarray, classes: int) -> TextScores:
    # A word of a single row, such as a name, is not kept in a model that is handed on.
    ngrams = Ngrams.fit(texts, "words", MOST_NGRAMS, fewest_texts=2)
    features = sparse.csr_array(tuple(ngrams.encode(texts)), shape=(len(texts), len(ngrams.vocabulary)))
    folds = fold_of(texts)
    weights = np.stack([fit_class_scores(features[folds != f], labels[folds != f], classes) for f in range(FOLDS)])
    if classes == 2:
        weights = weights[:, :, 1:]
    elif classes > MOST_SCORES:
        scores = features @ weights.mean(0)[:-1]
        weights = weights @ np.linalg.eigh(np.cov(scores.T, bias=True))[1][:, -MOST_SCORES:]
    return TextScores(ngrams, weights.astype(np.float16))
