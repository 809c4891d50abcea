"""Training both GANs for one source and one target: a warm start by maximum likelihood, then the adversarial phase."""

from functools import partial

import torch

from dagan_core.data.datasets import Source, Target
from dagan_core.fitting.progress import Progress, ticker
from dagan_core.generators.adversarial.refine import refine
from dagan_core.generators.data_generator.mixtures import Mixtures
from dagan_core.generators.trained import Generators
from dagan_core.generators.training_table import Pairing, WarmStart
from dagan_core.neural.runtime import run_torch
from dagan_core.settings import MethodSettings

PILOT_CHAINS = 2
MOST_CONTINUOUS = 160  # columns; beyond that a mixture can afford only one component a class
# The share of the network's skill that the first mixtures must reach. On measurements, two chains understate what all
# of them do. Where most columns are discrete they model the rest of the row worse than their skill shows.
NEED_ON_MEASUREMENTS, NEED_ON_CATEGORIES = 0.88, 1.1


def train_generators(source: Source, target: Target, settings: MethodSettings, progress: Progress = None) -> Generators:
    pairing = Pairing(source, target, settings)
    start = _choose_data_generator(pairing, progress)
    (source_masks, _), (target_masks, mask_curve) = run_torch(
        partial(pairing.fit_masks, start.completed, domain) for domain in (0, 1)
    )
    warm = Generators(
        pairing.codec,
        pairing.selection,
        pairing.order,
        start.data,
        source_masks,
        target_masks,
        pairing.sampled,
        pairing.source_part(start.completed),
        min(1.0, pairing.weigh(start).credit / start.data.full_credit),
        {"data_generator_warm_start_loss": start.curve, "mask_generator_warm_start_loss": mask_curve},
    )
    if not (settings.adversarial and pairing.plan.adversarial_steps):
        return warm
    return run_torch([partial(refine, warm, pairing, start.completed)])[0]


def _choose_data_generator(pairing: Pairing, progress: Progress) -> WarmStart:
    """Train the network beside the first mixtures, and go on with whichever tells the tuning rows' labels better.

    Mixtures are far ahead on correlated measurements. On categories they split into classes that the labels do not
    bear out, and the network wins.
    """
    plan = pairing.plan
    tick = ticker(progress, plan.masked_steps + plan.chains * plan.sweeps, end=0.85)
    chains = [
        partial(pairing.start_mixture, number, tick)
        for number in range(plan.chains if 0 < len(pairing.order) <= MOST_CONTINUOUS else 0)
    ]
    network, *pilots = run_torch([partial(pairing.start_network, tick), *chains[:PILOT_CHAINS]])
    need = NEED_ON_MEASUREMENTS if 2 * len(pairing.order) >= pairing.layout.width else NEED_ON_CATEGORIES
    if not pilots or pairing.weigh(_join(pilots)).skill <= need * pairing.weigh(network).skill:
        return network
    return _join(pilots + run_torch(chains[PILOT_CHAINS:]))


def _join(starts: list[WarmStart]) -> WarmStart:
    members = [member for start in starts if isinstance(start.data, Mixtures) for member in start.data.members]
    completed, chances = (torch.cat([getattr(start, part) for start in starts]) for part in ("completed", "chances"))
    return WarmStart(Mixtures(starts[0].data.layout, members), completed, chances, starts[0].curve)
