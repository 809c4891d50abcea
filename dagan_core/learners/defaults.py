"""Which learners make up the built-in classifier, at what size, and on which rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from dagan_core.data.datasets import Source
from dagan_core.generators.data_generator.mixtures import Mixtures
from dagan_core.generators.trained import Generators
from dagan_core.learners.groups import Group
from dagan_core.learners.jobs import FitJob, Learner
from dagan_core.learners.lightgbm import Boosting
from dagan_core.learners.linear import Linear
from dagan_core.learners.mlp import MLP
from dagan_core.neural.runtime import choose_device
from dagan_core.paper import PaperGenerators
from dagan_core.settings import BUDGETS, MethodSettings

FEW_ROWS, MANY_ROWS = 2_000, 50_000
MANY_CLASSES = 8  # a round of boosting grows a tree for each, so only one booster is worth its time


def default_learners(
    source: Source, groups: list[Group], settings: MethodSettings, endless: list[Group] | None = None
) -> list[FitJob]:
    """The built-in classifier's members, the slowest first. The more source rows, the more each may learn."""
    plan, rows, many = BUDGETS[settings.effort], int(source.training.sum()), source.classes > MANY_CLASSES
    device = choose_device(settings, sum(group.training.values.size for group in groups))
    thorough = settings.effort != "fast"
    if endless:
        steps = round(0.85 * plan.network_steps * min(1, rows / 3_000) ** 0.5)  # a small source has less to teach
        network = MLP(steps, plan.network_width, device, rate=0.012, decay=0.03, depth=3)
        # Beside several targets' generators a second one costs little, and it evens out the luck of the first.
        networks = [network] * (2 if thorough and len(endless) > 2 else 1)
    else:
        steps = max(plan.network_steps // 4, min(plan.network_steps * 4, rows // 100))
        networks = [MLP(steps, plan.network_width, device, decay=min(3.0, 90 / rows**0.5))]
        if thorough and rows > FEW_ROWS:
            networks.append(replace(networks[0], rate=0.003, decay=networks[0].decay / 3, depth=3))
    rate = plan.tree_rate * (2 if many else 0.6 if thorough and len(groups) == 1 and rows < MANY_ROWS else 1)
    leaves = 31 if many else int(np.clip(rows**0.5 / 4.5, 4, 127))
    feature_share = float(np.clip(2 / source.values.shape[1] ** 0.5, 0.15, 0.8))
    best_splits = Boosting(plan.trees, rate, leaves=leaves, feature_share=feature_share)
    random_splits = Boosting(plan.trees, rate, random_splits=True, leaves=max(31, leaves))
    others: list[Learner] = [random_splits, best_splits]
    if many or not thorough:
        others = [best_splits]
    elif endless and rows > FEW_ROWS:  # beside such a network, one quick booster adds all that two would
        others = [replace(random_splits, trees=plan.trees // 2, rate=2 * rate)]
    if rows <= FEW_ROWS:
        others.append(Linear())
    return [*(FitJob(network, endless or groups) for network in networks), *(FitJob(each, groups) for each in others)]


def endless_groups(source: Source, groups: list[Group], generators: list[Generators | PaperGenerators]) -> list[Group]:
    """The groups whose generators can make wholly new rows, then the source; none unless most targets' can."""
    able = [
        (group, pair)
        for group, pair in zip(groups, generators, strict=False)
        if isinstance(pair, Generators) and isinstance(pair.data, Mixtures)
    ]
    if 2 * len(able) < len(generators):
        return []
    first = able[0][1]
    endless = [
        replace(group, generate=partial(pair.generate, pair.target_masks, source.encoding)) for group, pair in able
    ]
    return [
        *endless,
        replace(groups[len(generators)], generate=partial(first.generate, first.source_masks, source.encoding)),
    ]
