"""Completing the source's rows and masking them again like the target's."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.fitting.two_sample import two_sample_auc
from dagan_core.generators.encoding.levels import MISSING
from dagan_core.generators.plan import NoGenerators
from dagan_core.generators.trained import Generators
from dagan_core.neural.runtime import run_torch, seeded, uniform
from dagan_core.settings import BUDGETS, MethodSettings
from dagan_core.task import UNLABELLED

MOST_CELLS, CELLS_AT_ONCE = 30_000_000, 400_000  # memory limits, for one copy and one job; a larger source is sampled
FEW_COPIES = 3  # where only some columns are mended, and copies differ little
SWEEPS = 1  # enough, since completion resumes from where training ended


def augment(
    generators: Generators | NoGenerators, source: Source, target: Target, settings: MethodSettings
) -> Augmented:
    """Copies of the source that look like the target. Observed values never change; they may only go missing."""
    rows, width = source.values.shape
    origins = np.flatnonzero(np.random.default_rng(settings.seed).random(rows) < MOST_CELLS / (rows * width))
    if isinstance(generators, NoGenerators):
        values = source.values[None, origins]
    else:
        origins = np.union1d(origins, generators.sampled)
        values = _make_copies(generators, source, origins, settings)
    test = partial(two_sample_auc, target.values, values[0], source.encoding.categorical, settings.seed)
    observed = ~np.isnan(values[0])
    invented = observed & np.isnan(source.values[origins])
    return Augmented(values, origins, run_torch([test])[0], float(invented.sum() / max(1, observed.sum())))


def _make_copies(generators: Generators, source: Source, origins: np.ndarray, settings: MethodSettings) -> np.ndarray:
    """(copies, origins, width)."""
    (rows, width), budget = source.values.shape, BUDGETS[settings.effort]
    most = budget.copies if generators.mended.all() else FEW_COPIES
    copies = int(np.clip(budget.copies * budget.generator_rows / rows, 1, min(most, budget.copies)))
    values = np.empty((copies, len(origins), width))

    def make_copy(number: int, part: np.ndarray) -> None:
        random = seeded([settings.seed, 4, number, part[0]])
        completed = _complete(generators, source, origins[part], number, random)
        values[number, part] = _remask(generators, source, origins[part], completed, settings.coupling, random)

    # Rows that the generators trained on resume from there; others start afresh, in parts of their own.
    known = np.isin(origins, generators.sampled)
    kinds = [kind for kind in (np.flatnonzero(known), np.flatnonzero(~known)) if len(kind)]
    parts = [part for kind in kinds for part in np.array_split(kind, -(-len(kind) * width // CELLS_AT_ONCE))]
    run_torch(partial(make_copy, number, part) for number in range(len(values)) for part in parts)
    return values


def _remask(
    generators: Generators, source: Source, rows: np.ndarray, completed: Tensor, coupling: bool, random: torch.Generator
) -> np.ndarray:
    """(rows, width) values with the target's gaps, from the source's `rows` and their completed cells."""
    own = source.values[rows]
    uniforms, was_missing = uniform(completed.shape, random), np.isnan(own)
    if coupling:
        uniforms = generators.source_masks.couple(completed, torch.from_numpy(was_missing), uniforms)
    drawn = source.encoding.tie_gaps(generators.target_masks.draw(completed, uniforms).numpy())
    missing = np.where(generators.mended, drawn, was_missing)
    return np.where(missing, np.nan, np.where(was_missing, generators.codec.decode(completed.numpy()), own))


def _complete(generators: Generators, source: Source, rows: np.ndarray, number: int, random: torch.Generator) -> Tensor:
    """(rows, width) cells. Of the rows that do not train, only `label_share` are completed with their labels."""
    cells = torch.from_numpy(generators.codec.encode(source.values[rows]))
    labels = torch.from_numpy(source.task.strata(source.labels[rows], source.labelled[rows]))
    if not (cells == MISSING).any():
        return cells
    start, training = None, torch.from_numpy(source.parts.training[rows])
    if rows[0] in generators.sampled:
        starts = generators.completed[number % len(generators.completed)]
        start = torch.from_numpy(starts[generators.sampled.searchsorted(rows)]).long()
    completed, _ = generators.data.complete(cells, labels.where(training, UNLABELLED), start, SWEEPS, number, random)
    told = ~training & (labels != UNLABELLED) & (uniform(labels.shape, random) < generators.label_share)
    if told.any():
        again = cells[told], labels[told], completed[told]
        completed[told] = generators.data.complete(*again, generators.data.sweeps_with_label, number, random)[0]
    return completed
