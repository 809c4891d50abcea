"""Training both GANs for one source and one target: a warm start by maximum likelihood, then the adversarial phase."""

from functools import partial

import torch

from dagan_core.data.datasets import Source, Target
from dagan_core.fitting.progress import Progress, ticker
from dagan_core.generators.adversarial.refine import refine
from dagan_core.generators.data_generator.mixture_ensemble import Mixtures
from dagan_core.generators.plan import NoGenerators, Plan
from dagan_core.generators.trained import Generators
from dagan_core.generators.training_table import TrainingTable, WarmStart
from dagan_core.neural.runtime import run_torch
from dagan_core.settings import MethodSettings

# Tuned on the shift benchmark.
PILOT_CHAINS = 2
MOST_CONTINUOUS = 160  # columns; beyond that a mixture can afford only one component a class
NEEDED_SKILL = 0.88  # of the network's, for the first two mixtures: less than all, as more mixtures will do better


def train_generators(
    source: Source, target: Target, settings: MethodSettings, progress: Progress = None
) -> Generators | NoGenerators:
    plan = Plan.of(source, target)
    if not plan.mended.any():
        return NoGenerators()
    table = TrainingTable(source, target, plan, settings)
    start = _choose_data_generator(table, progress)
    (source_masks, _), (target_masks, mask_curve) = run_torch(
        partial(table.fit_masks, start.completed, domain) for domain in (0, 1)
    )
    warm = Generators(
        table.codec,
        table.selection,
        table.order,
        start.data,
        source_masks,
        target_masks,
        table.sampled,
        table.source_part(start.completed),
        min(1.0, table.weigh(start).label_share / start.data.full_label_share),
        {"data_generator_warm_start_loss": start.curve, "mask_generator_warm_start_loss": mask_curve},
        plan.mended,
    )
    if not (settings.adversarial and table.budget.adversarial_steps):
        return warm
    return run_torch([partial(refine, warm, table, start.completed)])[0]


def _choose_data_generator(table: TrainingTable, progress: Progress) -> WarmStart:
    """Train the network beside the first mixtures, and go on with whichever tells the validation rows' labels better.

    Mixtures are far ahead on correlated measurements. On categories they split into classes that the labels do not
    bear out, so they are tried only where most columns are continuous.
    """
    budget = table.budget
    tick = ticker(progress, budget.masked_steps + budget.chains * budget.sweeps, end=0.85)
    measurements = table.plan.same_people and table.layout.width / 2 <= len(table.order) <= MOST_CONTINUOUS
    chains = [partial(table.start_mixture, number, tick) for number in range(budget.chains if measurements else 0)]
    network, *pilots = run_torch([partial(table.start_network, tick), *chains[:PILOT_CHAINS]])
    if not pilots or table.weigh(_join(pilots)).skill <= NEEDED_SKILL * table.weigh(network).skill:
        return network
    return _join(pilots + run_torch(chains[PILOT_CHAINS:]))


def _join(starts: list[WarmStart]) -> WarmStart:
    members = [member for start in starts if isinstance(start.data, Mixtures) for member in start.data.members]
    completed, proba = (torch.cat([getattr(start, part) for start in starts]) for part in ("completed", "proba"))
    return WarmStart(Mixtures(starts[0].data.layout, members), completed, proba, starts[0].curve)
