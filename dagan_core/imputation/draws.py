"""Multiple imputation: fills drawn at random, as far apart as the evidence leaves them open."""

import numpy as np
import pandas as pd

from dagan_core.imputation.combinations import code_values
from dagan_core.imputation.ensemble import Ensemble
from dagan_core.imputation.layout import Inputs
from dagan_core.imputation.problem import in_passes
from dagan_core.imputation.tallies import SMALLEST_DEVIATION

MOST_ROWS, MOST_TERMS, LEVELS_AS_TERMS = 2_000, 200, 4  # time limits on the regression that stands in for the models
FEWEST_ROWS = 20
# The models' error varies this many times as much as a regression's: they are more flexible, and shrink to the mean.
# Tuned on the simulation of the imputation benchmark, with other seeds.
DOUBT = 3


def draw_fills(
    ensemble: Ensemble, rows: pd.DataFrame, shifts: dict[int, np.ndarray], draws: int, random: np.random.Generator
) -> dict[int, np.ndarray]:
    """(draws, rows) for each column with gaps among coerced `rows`, and NaN for its other cells.

    A row's gaps are drawn one after another, each knowing those before it, so that they vary together as cells do.
    `shifts` holds each category's (classes,) weights.
    """
    layout, missing = ensemble.layout, rows.isna().to_numpy()
    columns = [column for column in layout.fill_order if missing[:, column].any()]
    fills = {column: np.full((draws, len(rows)), np.nan) for column in columns}
    lacking = np.flatnonzero(missing[:, columns].any(1))
    if not columns:
        return fills
    sample = layout.encode(rows.iloc[:: len(rows) // MOST_ROWS + 1])
    tilts = {column: _draw_tilts(ensemble, sample, column, draws, random) for column in columns}
    for piece in ensemble.pieces(np.arange(draws * len(lacking))):
        draw, row = piece // len(lacking), lacking[piece % len(lacking)]
        completed = rows.iloc[row].reset_index(drop=True)
        codes = ensemble.combinations.read(layout, completed)
        for group in in_passes(columns):
            asked = np.flatnonzero(missing[np.ix_(row, group)].any(1))
            if not len(asked):
                continue
            inputs = layout.encode(completed.iloc[asked]).hide(np.False_)
            wanted = {j: found for j in group if len(found := np.flatnonzero(missing[row[asked], j]))}
            terms = _terms(inputs)
            for column, estimates in ensemble.predict(inputs, wanted).items():
                at = asked[wanted[column]]
                tilt = _apply_tilts(tilts[column], draw[at], terms[wanted[column]])
                permitted = ensemble.combinations.permitted(column, codes, at)
                if column in layout.scales:
                    numbers = _draw_numbers(ensemble, column, estimates, tilt[:, 0], permitted, random)
                else:
                    weights = (estimates * shifts[column])[:, : layout.fillable(column)]
                    numbers = _draw_classes(weights, tilt, permitted, random)
                fills[column][draw[at], row[at]] = numbers
                completed.iloc[at, column] = layout.decode(column, numbers).to_numpy()
                if column in codes:
                    codes[column][at] = code_values(layout, column, numbers)
    return fills


def _draw_numbers(
    ensemble: Ensemble,
    column: int,
    estimates: np.ndarray,
    tilt: np.ndarray,
    permitted: np.ndarray | None,
    random: np.random.Generator,
) -> np.ndarray:
    """Around each estimate, by the misses of the held-out cells, which carry the column's skew and tails."""
    scale, tally = ensemble.layout.scales[column], ensemble.miss_tallies[column]
    misses = np.repeat(tally.misses, tally.counts) if tally.cells >= FEWEST_ROWS else random.normal(size=MOST_ROWS)
    spread = np.ptp(np.quantile(misses, [0.16, 0.84])) / 2  # a standard deviation that one wild miss does not move
    noise = random.choice(misses, len(estimates)) + spread * tilt
    standard = estimates[:, 0] + estimates[:, 1].clip(SMALLEST_DEVIATION) * noise
    return scale.restore(standard.clip(*scale.standardise(np.array(scale.fences))), permitted)


def _draw_classes(
    weights: np.ndarray, tilt: np.ndarray, permitted: np.ndarray | None, random: np.random.Generator
) -> np.ndarray:
    scores = np.log(weights + 1e-300) + tilt + random.gumbel(size=weights.shape)
    return (scores if permitted is None else np.where(permitted, scores, -np.inf)).argmax(1).astype(float)


def _draw_tilts(ensemble: Ensemble, sample: Inputs, column: int, draws: int, random: np.random.Generator) -> np.ndarray:
    """(draws, terms, classes or 1) how each draw's model differs from the fitted one.

    The models come from a finite sample, and draws that all shared their error would make intervals too narrow.
    Refitting for each draw would take too long. So a draw adds a multiple of the error that a regression
    on as many people would have (Rubin, 1987): in standard deviations of a number, or in a class's log odds.
    """
    layout, observed = ensemble.layout, np.flatnonzero(sample.observed[:, column])
    like_training = sample.take(observed) if len(observed) >= FEWEST_ROWS else sample
    terms = _terms(like_training.hide(np.arange(len(layout.columns)) == column))
    width = terms.shape[1]
    # The prior says that all the terms together move a cell by about one standard deviation.
    information = ensemble.people_seen[column] / DOUBT * terms.T @ terms / len(terms) + width * np.eye(width)
    scales = np.ones(1)
    if column in ensemble.class_tallies:
        counts = ensemble.class_tallies[column].true_counts + 1
        scales = np.sqrt(counts.sum() / counts[: layout.fillable(column)]).clip(max=np.sqrt(width))
    root = np.linalg.inv(np.linalg.cholesky(information)).T
    return root @ random.normal(size=(draws, width, len(scales))) * scales


def _apply_tilts(tilts: np.ndarray, draw: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(rows, classes or 1) for rows in the order of their (rows,) `draw`."""
    found, starts = np.unique(draw, return_index=True)
    return np.vstack([part @ tilts[each] for each, part in zip(found, np.split(terms, starts[1:]), strict=True)])


def _terms(inputs: Inputs) -> np.ndarray:
    """(rows, terms) a constant, the numbers, and whether each category has each of its commonest classes."""
    layout = inputs.layout
    numbers = np.nan_to_num(inputs.values[:, list(layout.scales)[:MOST_TERMS]])
    levels = [
        inputs.values[:, column] == level
        for column in np.flatnonzero(layout.classes)[:MOST_TERMS]
        for level in range(min(layout.classes[column] - 1, LEVELS_AS_TERMS))
    ]
    return np.column_stack([np.ones(len(inputs)), numbers, *levels])[:, :MOST_TERMS]
