"""Training both GANs for one source and one target: a warm start by maximum likelihood, then the adversarial phase."""

from functools import partial

import numpy as np
import torch

from dagan_core.cores import run_together
from dagan_core.datasets import UNLABELLED, Source, Target
from dagan_core.generators.chain import Chain
from dagan_core.generators.codec import MISSING, Codec
from dagan_core.generators.data import Mixture
from dagan_core.generators.layout import Layout, order_continuous
from dagan_core.generators.mask import MaskGenerator, Tokens
from dagan_core.generators.pair import CPU, Generators
from dagan_core.generators.selection import Selection
from dagan_core.generators.warm_start import WarmStart, warm_start
from dagan_core.neural.runtime import choose_device, seeded, work_alone
from dagan_core.plan import PLANS
from dagan_core.progress import Progress, ticker
from dagan_core.settings import MethodSettings


def train_generators(source: Source, target: Target, settings: MethodSettings, progress: Progress = None) -> Generators:
    plan, random = PLANS[settings.effort], np.random.default_rng(settings.seed)
    labels = np.where(source.training, source.labels, UNLABELLED)
    sampled = _sample_every_class(labels, plan.generator_rows, random)
    target_values = target.values[random.permutation(len(target.values))[: plan.generator_rows]]
    values, rows = np.concatenate([source.values[sampled], target_values]), len(sampled)
    codec = Codec.fit(values, source.encoding.codes)
    cells = codec.encode(values)
    selection = Selection.fit(codec, cells[:rows], cells[rows:], settings.selection)
    order, device = order_continuous(codec, selection, cells), choose_device(settings, cells.size)
    layout, tokens = Layout(codec, selection, order, device), Tokens(codec, selection, CPU)
    domains = np.repeat([0, 1], [rows, len(target_values)])
    labels = np.r_[labels[sampled], np.full(len(target_values), UNLABELLED)]
    tick = ticker(progress, plan.chains * plan.sweeps, end=0.8)

    def run_chain(number: int) -> WarmStart:
        work_alone()
        table = (torch.tensor(array, device=device) for array in (cells, domains, labels))
        return warm_start(Chain(layout, *table, seeded([settings.seed, 0, number], device)), source.classes, plan, tick)

    starts = run_together(partial(run_chain, number) for number in range(plan.chains))
    completed, missing = torch.stack([start.completed.cpu() for start in starts]), torch.tensor(cells == MISSING)

    def fit_masks(part: slice) -> tuple[MaskGenerator, list[tuple[int, float]]]:
        work_alone()
        return MaskGenerator.fit(tokens, completed[:, part], missing[part], plan.mask_steps, seeded([settings.seed, 1]))

    (source_masks, _), (target_masks, mask_curve) = run_together(
        partial(fit_masks, part) for part in (slice(rows), slice(rows, None))
    )
    return Generators(
        codec,
        selection,
        order,
        [Mixture.from_tensors(start.mixture.to_tensors()) for start in starts],
        source_masks,
        target_masks,
        sampled,
        completed[:, :rows].numpy().astype(np.uint8),
        {"mask_generator_warm_start_loss": mask_curve},
    )


def _sample_every_class(labels: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """About `count` row numbers in order, with at least one of each label."""
    shuffled = random.permutation(len(labels))
    return np.union1d(shuffled[:count], shuffled[np.unique(labels[shuffled], return_index=True)[1]])
