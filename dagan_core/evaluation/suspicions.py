"""Signs that today's source is broken, when it is set against what the champion knew. No cell is quoted."""

import numpy as np
import pandas as pd
from scipy.special import logit

from dagan_core.data.datasets import Source
from dagan_core.data.label_screening import FALSE_ALARMS, contradiction
from dagan_core.evaluation.judging import ask
from dagan_core.evaluation.predictions import Classifier
from dagan_core.evaluation.provenance import Provenance, class_counts
from dagan_core.fitting.class_shares import with_shares
from dagan_core.scoring.parsing.headers import header_key
from dagan_core.scoring.schema import Schema

MOST_ROWS, BINS = 5_000, 32  # time limits
FEWEST_ROWS = 50
# Chosen, and checked against false alarms on the gate's benchmark.
SMALLEST_REMAINDER = 0.5  # of the champion's source rows
LARGEST_SHIFT, LARGEST_IMPLIED_SHIFT = 0.6, 1.0  # of a class's log-odds, against its known or its predicted share
STANDARD_ERRORS = 4
NEW_COLUMN_LOSS, OLD_COLUMN_LOSS = 0.8, 0.25  # of the champion's log-loss, reached by one column alone


def suspect_source(
    source: Source, champion: Classifier, schema: Schema | None, provenance: Provenance | None
) -> list[str]:
    """`schema` and `provenance` are the champion's. A user's own model has neither, and may weigh classes freely."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(source.labelled))[:MOST_ROWS]
    labels, proba = source.labels[rows], ask({"champion": champion}, source.rows.iloc[rows], source)["champion"].proba
    # The rows that trained the champion only flatter it, which raises no alarm.
    found = [_leak(source, rows, float(source.task.row_losses(labels, proba).mean()), schema)]
    if provenance is not None:
        found.append(_collapse(source, provenance.class_counts, proba))
        if len(rows) >= FEWEST_ROWS and (fault := contradiction(labels, proba, FALSE_ALARMS)):
            found.append(f"By the champion's knowledge, the source's labels {fault}.")
    return [each for each in found if each]


def _collapse(source: Source, known: dict[str, int] | None, proba: np.ndarray) -> str | None:
    """`proba` is the champion's, and shows the classes' shares of one whose counts are not `known`."""
    now = pd.Series(class_counts(source))
    if known is None:
        # What brings its probabilities to today's shares is the ratio of those to the shares that it learnt.
        floored, today = proba.clip(1e-6), (now + 0.5) / (now + 0.5).sum()
        learnt = today * floored[0] / with_shares(floored, today.to_numpy())[0]
        before, limit = learnt / learnt.sum() * now.sum(), LARGEST_IMPLIED_SHIFT
    else:
        before, limit = pd.Series(known), LARGEST_SHIFT
    counts = pd.DataFrame({"before": before, "now": now}).fillna(0) + 0.5
    shares = counts / counts.sum()
    shift = np.abs(logit(shares["now"]) - logit(shares["before"]))
    middle = shares.mean(axis=1)
    error = np.sqrt((1 / counts.sum()).sum() / (middle * (1 - middle)))
    # A class that is new is no sign of loss.
    if (moved := shift[(shift > np.maximum(limit, STANDARD_ERRORS * error)) & (counts["before"] > 1)]).size:
        was, has = shares.loc[moved.idxmax()]
        return (
            f"One class makes up {has:.0%} of the source, where the champion knew {was:.0%}, "
            "as if the file was filtered, or sorted and cut short."
        )
    if now.sum() < SMALLEST_REMAINDER * before.sum():
        return f"The source has {now.sum():,} labelled rows, and the champion's had {before.sum():,}."
    return None


def _leak(source: Source, rows: np.ndarray, champions_loss: float, schema: Schema | None) -> str | None:
    """A column that alone predicts far better than the champion does from all of its own."""
    if len(rows) < FEWEST_ROWS:
        return None
    labels, task = source.labels[rows], source.task
    shares = task.shares(labels)
    bar = min(champions_loss, float(-np.log(shares[labels]).mean()))
    old = None if schema is None else {header_key(name) for name in schema.names}
    for cells, column in zip(source.values[rows].T, source.encoding.columns, strict=True):
        is_new = old is not None and header_key(column.name) not in old
        bins = cells if column.kind == "category" else np.ceil(pd.Series(cells).rank(pct=True) * BINS)
        bins = pd.factorize(bins, use_na_sentinel=False)[0]
        alike = np.bincount(cell := bins * task.outputs + labels)[cell]
        # Each row is predicted from the others in its bin.
        loss = -np.log((alike - 1 + shares[labels]) / np.bincount(bins)[bins]).mean()
        if loss < bar * (NEW_COLUMN_LOSS if is_new else OLD_COLUMN_LOSS):
            return (
                f'The {"new " * is_new}column "{column.name}" alone predicts the label far better than the champion '
                "does, as if it was filled in from the label. It may not be known when predicting."
            )
    return None
