"""From coerced rows to an ensemble."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd

from dagan_core.fitting.deadline import Deadline
from dagan_core.imputation.ensemble import Ensemble
from dagan_core.imputation.featurizers import Featurizer
from dagan_core.imputation.folds import Folds, Lottery
from dagan_core.imputation.layout import Layout, without_far_dates
from dagan_core.imputation.people import People
from dagan_core.imputation.problem import MOST_CELLS, Problem, learn_mask_rates
from dagan_core.imputation.request import Request
from dagan_core.imputation.search import ModelName, choose_holdout_share, plan, search
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.parsing.cells import quote
from dagan_core.settings import Effort

MOST_ROWS, MOST_CHARACTERS = 200_000, 100_000_000  # memory limits
# Reading text and numbers cannot be interrupted, so under a time limit the sample is sized for it, cautiously.
CELLS_A_SECOND, CHARACTERS_A_SECOND = 200_000, 200_000
FEWEST_ROWS = 500
SCARCE = 1_000  # cells; a sample keeps every row that observes a column with fewer


def train_ensemble(
    request: Request,
    table: pd.DataFrame,
    rows: pd.DataFrame,
    weights: np.ndarray,
    *,
    featurizers: Mapping[str, Sequence[Featurizer]],
    models: Collection[ModelName] | None,
    effort: Effort,
    exact: bool,
    seed: int,
    deadline: Deadline,
) -> tuple[Ensemble, list[dict[str, Any]]]:
    """The ensemble for a raw `table` and its coerced `rows`, and a record of the trials.

    `exact` says that a precision is to be promised.
    """
    schema, missing = request.schema, rows.isna().to_numpy()
    lottery = Lottery.fit(schema, table, rows)
    drawn, rows = lottery(schema, table, rows), without_far_dates(schema, rows)
    chosen = _sample(request, rows, weights, np.random.default_rng(seed), deadline)
    rows, weights, drawn = rows.iloc[chosen], weights[chosen] / weights[chosen].mean(), drawn[chosen]
    people = People.of(schema, table).take(chosen)
    inputs = Layout.fit(request, rows, people, featurizers).encode(rows)
    plans = plan(inputs, models, effort)
    folds = Folds.fit(lottery, drawn, choose_holdout_share(len(rows), plans, exact))
    mask_rates = learn_mask_rates(missing, inputs.layout.outputs)
    problem = Problem(inputs, weights, people, folds.outer(drawn), folds.inner(drawn), mask_rates, seed, deadline)
    varied = plan(inputs, models or get_args(ModelName), effort) if effort == "best" else []
    fits, records = search(problem, plans, varied)
    return Ensemble.assemble(problem, fits, rows, folds), records


def _sample(
    request: Request, rows: pd.DataFrame, weights: np.ndarray, random: np.random.Generator, deadline: Deadline
) -> np.ndarray:
    """The positions of the rows to train on: those with a weight and an observed output, as many as is affordable."""
    observed = rows.notna().to_numpy() & (weights > 0)[:, None]
    if not observed.any(0).all():
        raise InputError(f"every observed cell of column {quote(rows.columns[observed.any(0).argmin()])} has weight 0.")
    outputs = observed[:, rows.columns.isin(request.outputs)]
    useful = np.flatnonzero(outputs.any(1))
    texts = [column.name for column in request.schema.columns if column.kind == "text"]
    characters = sum(rows[name].str.len().sum() for name in texts) / len(rows) + 1
    cells_affordable = min(MOST_CELLS, CELLS_A_SECOND * deadline.left) / rows.shape[1]
    characters_affordable = min(MOST_CHARACTERS, CHARACTERS_A_SECOND * deadline.left) / characters
    size = int(max(FEWEST_ROWS, min(MOST_ROWS, cells_affordable, characters_affordable)))
    scarce = outputs[:, outputs.sum(0) < min(SCARCE, size)].any(1)
    chosen = useful if len(useful) <= size else np.union1d(random.choice(useful, size, False), np.flatnonzero(scarce))
    unseen = ~observed[chosen].any(0)  # every column needs a cell to take its scale from
    return np.union1d(chosen, observed[:, unseen].argmax(0))
