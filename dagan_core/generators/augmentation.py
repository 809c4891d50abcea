"""Completing the source's rows and masking them again like the target's."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from dagan_core.augmented import Augmented
from dagan_core.cores import run_together
from dagan_core.datasets import UNLABELLED, Source, Target
from dagan_core.generators.chain import Chain
from dagan_core.generators.codec import MISSING
from dagan_core.generators.data import Mixture
from dagan_core.generators.pair import Generators
from dagan_core.neural.runtime import seeded, uniform, work_alone
from dagan_core.plan import PLANS
from dagan_core.settings import MethodSettings
from dagan_core.two_sample import two_sample_auc

MOST_CELLS = 30_000_000  # in all copies together
CELLS_AT_ONCE = 400_000
BLURS = (1.0, 0.5, 0.25, 0.12, 0.06, 0.03, 0.0, 0.0)  # variance added in each sweep over rows new to the generator
SETTLING_SWEEPS, INFORMED_SWEEPS = 2, 6


def augment(generators: Generators, source: Source, target: Target, settings: MethodSettings) -> Augmented:
    """Copies of the source that look like the target. Observed values never change; they may only go missing."""
    rows, width = source.values.shape
    lots = np.random.default_rng(settings.seed).random(rows)
    origins = np.union1d(np.flatnonzero(lots < MOST_CELLS / (rows * width)), generators.sampled)
    copies = PLANS[settings.effort].copies
    count = int(np.clip(copies * PLANS[settings.effort].generator_rows / rows, 1, copies))
    hidden_labels = np.where(source.training, source.labels, UNLABELLED)
    judged = source.labels[origins] != hidden_labels[origins]
    values, informed = np.empty((count, len(origins), width)), np.empty((count, judged.sum(), width))
    slots = judged.cumsum() - 1

    def make_copy(number: int, part: np.ndarray) -> None:
        work_alone()
        random, which = seeded([settings.seed, 2, number, part[0]]), number % len(generators.mixtures)
        chosen, mixture = origins[part], generators.mixtures[which]
        cells = torch.from_numpy(generators.codec.encode(source.values[chosen]))
        labels, own = torch.from_numpy(hidden_labels[chosen]), source.values[chosen]
        start = _start(generators, which, chosen, cells, labels, random)
        blind = _complete(generators, [mixture] * SETTLING_SWEEPS, cells, labels, random, start)
        values[number, part] = _remask(generators, own, blind, settings.coupling, random)
        again, labels = judged[part], torch.from_numpy(source.labels[chosen])
        if again.any():
            told = _complete(generators, [mixture] * INFORMED_SWEEPS, cells[again], labels[again], random, blind[again])
            informed[number, slots[part[again]]] = _remask(generators, own[again], told, settings.coupling, random)

    parts = np.array_split(np.arange(len(origins)), -(-len(origins) * width // CELLS_AT_ONCE))
    run_together(partial(make_copy, number, part) for number in range(count) for part in parts)
    [score] = run_together([partial(two_sample_auc, target.values, values[0], source.encoding.categorical, settings.seed)])
    observed = ~np.isnan(values[0])
    invented = observed & np.isnan(source.values[origins])
    return Augmented(values, origins, score, float(invented.sum() / max(1, observed.sum())), informed)


def _start(
    generators: Generators, which: int, rows: np.ndarray, cells: Tensor, labels: Tensor, random: torch.Generator
) -> Tensor:
    """A first completion: where training left off or, for rows it never saw, under a mixture that comes into focus."""
    known, start, mixture = np.isin(rows, generators.sampled), cells.clone(), generators.mixtures[which]
    start[known] = torch.from_numpy(generators.completed[which, generators.sampled.searchsorted(rows[known])]).long()
    if not known.all():
        blurred = [
            replace(mixture, covariances=[block + blur * torch.eye(block.shape[1]) for block in mixture.covariances])
            for blur in BLURS
        ]
        start[~known] = _complete(generators, blurred, cells[~known], labels[~known], random)
    return start


def _complete(
    generators: Generators,
    sweeps: list[Mixture],
    cells: Tensor,
    labels: Tensor,
    random: torch.Generator,
    start: Tensor | None = None,
) -> Tensor:
    if not (cells == MISSING).any():
        return cells
    chain = Chain(generators.layout, cells, torch.zeros_like(labels), labels, random, start)
    for mixture in sweeps:
        chain.sweep(mixture)
    return chain.completed(sweeps[-1])


def _remask(
    generators: Generators, own: np.ndarray, completed: Tensor, coupling: bool, random: torch.Generator
) -> np.ndarray:
    """(rows, width) values with the target's gaps, from the source's `own` values and their completed cells."""
    lots, was_missing = uniform(completed.shape, random), np.isnan(own)
    if coupling:
        lots = generators.source_masks.explain(completed, torch.from_numpy(was_missing), lots)
    missing = generators.target_masks.draw(completed, lots).numpy()
    return np.where(missing, np.nan, np.where(was_missing, generators.codec.decode(completed.numpy()), own))
