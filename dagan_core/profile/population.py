"""Telling another mix of people from another pattern of gaps.

A test may be missing at a site because the site does not offer it, or because its patients are less ill. Masking the
source to match mends the first. In the second case the gap means what it means in the source, and masking erases that.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from dagan_core.profile.sampling import centred, mid_ranks, sample_rows, sample_values
from dagan_core.scoring.schema import Schema

MOST_ROWS, FEWEST_ROWS = 4_000, 10  # of each table: a time limit, and what leaves rows to fit on and rows to score
NOISE = 2.0  # standard errors
# Chosen on the development sites.
NEARLY_COMPLETE = 0.1  # gaps in a column, up to which they cannot account for a difference in its values
NAMES_THE_TABLE = (
    0.8  # a column whose values overlap less than this is a site's name or a period, not a trait of people
)
OTHER_PEOPLE, LARGEST_UNSEEN_MIX = 0.5, 2.0  # distances: where a mix counts as another, and the most that it may excuse
LARGEST_LOG_ODDS = 3.0  # of one row's weight, so that a few rows do not decide


@dataclass(frozen=True)
class Population:
    """How a target's people differ from the source's, and which changes of its gaps that does not account for."""

    distance: float  # between the tables, in standard deviations of the critic's log-odds; 0 for the same people
    expected_rates: np.ndarray  # (columns,) the missing rates of source rows, weighted to look like the target's
    beyond_mix: np.ndarray  # (columns,) whether the target's rate is further from that than a mix could take it

    @property
    def differs(self) -> bool:
        return self.distance > OTHER_PEOPLE


def compare_populations(source_rows: pd.DataFrame, target_rows: pd.DataFrame, schema: Schema) -> Population:
    """From two coerced tables. A critic tells them apart by the columns that both observe, and never sees a gap.

    People also differ in ways that those columns do not show. That is taken to move the log-odds of a gap by at most
    the distance that the critic does see, as in a sensitivity analysis (Rosenbaum, 2002).
    """
    tables = [sample_values(sample_rows(rows[schema.names], MOST_ROWS)) for rows in (source_rows, target_rows)]
    missing, sizes = [np.isnan(table) for table in tables], np.array([[len(table)] for table in tables])
    distance, log_odds = _criticise(tables, schema)
    weights = np.exp((log_odds - np.median(log_odds)).clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS))
    expected = np.average(missing[0], 0, weights)
    rates = (np.stack([expected, missing[1].mean(0)]) * sizes + 0.5) / (sizes + 1)
    errors = np.sqrt((rates * (1 - rates) / sizes).sum(0))
    changed = np.abs(rates[1] - rates[0]) > NOISE * errors
    unexplained = np.abs(logit(rates[1]) - logit(rates[0])) > min(distance, LARGEST_UNSEEN_MIX)
    return Population(distance, expected, changed & unexplained)


def _criticise(tables: list[np.ndarray], schema: Schema) -> tuple[float, np.ndarray]:
    """The distance, less its sampling error, and each source row's cross-fitted log-odds of being the target's."""
    sizes, values = [len(table) for table in tables], np.concatenate(tables)
    is_target, features = np.repeat([False, True], sizes), []
    for column, cells, ranks in zip(schema.columns, values.T, mid_ranks(values).T, strict=True):
        gaps = np.isnan(cells)
        if column.kind in ("date", "text") or max(gaps[is_target].mean(), gaps[~is_target].mean()) > NEARLY_COMPLETE:
            continue
        bins = cells if column.kind == "category" else np.floor(10 * ranks)
        one_hot = bins[:, None] == np.unique(bins[~gaps])
        if np.abs(one_hot[is_target].mean(0) - one_hot[~is_target].mean(0)).sum() / 2 < NAMES_THE_TABLE:
            own = one_hot if column.kind == "category" else np.c_[2 * ranks, (2 * ranks - 1) ** 2]
            features.append(centred(np.where(gaps[:, None], np.nan, own)))
    if not features or min(sizes) < FEWEST_ROWS:
        return 0.0, np.zeros(sizes[0])
    inputs, log_odds, even = np.hstack(features), np.empty(len(values)), np.arange(len(values)) % 2 == 0
    for half in (even, ~even):
        critic = LogisticRegression(C=0.3, tol=1e-3, max_iter=500).fit(inputs[half], is_target[half])
        log_odds[~half] = critic.decision_function(inputs[~half])
    auc = roc_auc_score(is_target, log_odds) - NOISE * np.sqrt((1 / sizes[0] + 1 / sizes[1]) / 12)
    distance = float(2**0.5 * ndtri(max(auc, 0.5)))
    return distance, log_odds[~is_target] * (distance > 0)
