"""What a method answers, and how it is scored."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score

Values = dict[str, Any]


@dataclass(frozen=True)
class Answer:
    """`proba` has a row for each query and a column for each class.

    `predicted` is the likeliest class unless given. `claims` holds, by target, what the method says of itself.
    `unadapted` gives the answer of the same classifier without adaptation, where that was trained along the way.
    `informed` gives its answers by what it is told of each site, from the labels of the sites' rows.
    """

    proba: pd.DataFrame
    predicted: np.ndarray | None = None
    claims: dict[str, Values] = field(default_factory=dict)
    unadapted: Callable[[], "Answer"] | None = None
    informed: Callable[[dict[str, pd.Series]], dict[str, "Answer"]] | None = None


def score(answer: Answer, truth: pd.Series) -> Values:
    """Scores on all test rows; under "targets", those of each target if there are several or it has claims."""
    labels = truth.to_numpy()
    classes = np.unique(labels)
    proba = answer.proba.reindex(columns=classes, fill_value=0.0).to_numpy()
    predicted = answer.proba.idxmax(axis=1).to_numpy() if answer.predicted is None else answer.predicted
    rarer = truth.value_counts().index[-1]

    def on(rows: np.ndarray) -> Values:
        is_class = labels[rows, None] == classes
        aucs = [roc_auc_score(hit, p) for hit, p in zip(is_class.T, proba[rows].T, strict=True) if 0 < hit.mean() < 1]
        counted = [rarer] if len(classes) == 2 else classes
        values = {
            "log_loss": -np.log(proba[rows][is_class].clip(1e-15)).mean(),
            "f1": f1_score(labels[rows], predicted[rows], labels=counted, average="weighted", zero_division=0),
            **({"auc": np.mean(aucs)} if aucs else {}),
        }
        return {name: round(float(value), 4) for name, value in values.items()}

    values = on(np.ones(len(labels), dtype=bool))
    if truth.index.nunique() > 1 or answer.claims:
        values["targets"] = {
            name: on(truth.index == name) | answer.claims.get(name, {}) for name in truth.index.unique()
        }
    if answer.unadapted:
        values["unadapted"] = score(answer.unadapted(), truth)
    return values
