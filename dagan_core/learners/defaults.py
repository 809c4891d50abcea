"""Which learners make up the built-in classifier, at what size, and on which rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from dagan_core.data.datasets import Source
from dagan_core.generators.data_generator.mixture_ensemble import Mixtures
from dagan_core.generators.kinds import AnyGenerators
from dagan_core.generators.trained import Generators
from dagan_core.learners.groups import Group
from dagan_core.learners.jobs import FitJob, Learner
from dagan_core.learners.lightgbm import Boosting
from dagan_core.learners.linear import Linear
from dagan_core.learners.mlp import MLP
from dagan_core.neural.runtime import choose_device
from dagan_core.settings import BUDGETS, MethodSettings

# Tuned on the shift benchmark, like the numbers in `default_learners`.
FEW_ROWS, MANY_ROWS = 2_000, 50_000
MANY_CLASSES = 8  # a round of boosting grows a tree for each, so only one booster is worth its time
GENERATED_STEPS_SHARE, ROWS_FOR_ALL_STEPS = 0.85, 3_000  # generators of a smaller source have less to teach
ROWS_PER_STEP, DECAY_SCALE, MOST_DECAY = 100, 60, 3.0  # on copies, weight decay falls as 1 / sqrt(rows)
USUAL_LEAVES, LEAVES_DIVISOR, LEAVES = 31, 4.5, (4, 127)  # leaves grow as sqrt(rows), within these limits
FEATURES_SCALE, FEATURE_SHARES = 2, (0.15, 0.8)  # a tree reads 2 * sqrt(columns) columns, within these shares


def default_learners(
    source: Source, groups: list[Group], settings: MethodSettings, generated: list[Group] | None = None
) -> list[FitJob]:
    """The built-in classifier's members, the slowest first. The more source rows, the more each may learn."""
    budget, rows, many = BUDGETS[settings.effort], int(source.parts.training.sum()), source.task.outputs > MANY_CLASSES
    device = choose_device(settings, sum(group.training.values.size for group in groups))
    thorough = settings.effort != "fast"
    if generated:
        steps = round(GENERATED_STEPS_SHARE * budget.network_steps * min(1, rows / ROWS_FOR_ALL_STEPS) ** 0.5)
        network = MLP(steps, budget.network_width, device, learning_rate=0.012, weight_decay=0.03, depth=3)
    else:
        steps = max(budget.network_steps // 4, min(budget.network_steps * 4, rows // ROWS_PER_STEP))
        network = MLP(steps, budget.network_width, device, weight_decay=min(MOST_DECAY, DECAY_SCALE / rows**0.5))
    learning_rate = budget.tree_rate * (2 if many else 0.6 if thorough and len(groups) == 1 and rows < MANY_ROWS else 1)
    leaves = USUAL_LEAVES if many else int(np.clip(rows**0.5 / LEAVES_DIVISOR, *LEAVES))
    feature_share = float(np.clip(FEATURES_SCALE / source.values.shape[1] ** 0.5, *FEATURE_SHARES))
    best_splits = Boosting(budget.trees, learning_rate, leaves=leaves, feature_share=feature_share)
    random_splits = Boosting(budget.trees, learning_rate, random_splits=True, leaves=max(USUAL_LEAVES, leaves))
    others: list[Learner] = [random_splits, best_splits]
    if many or not thorough:
        others = [best_splits]
    elif generated and rows > FEW_ROWS:  # beside a network on generated rows, one quick booster is as good as two
        others = [replace(random_splits, trees=budget.trees // 2, learning_rate=2 * learning_rate)]
    if rows <= FEW_ROWS or not (many or generated or rows > MANY_ROWS):
        others.append(Linear())
    return [FitJob(network, generated or groups), *(FitJob(each, groups) for each in others)]


def generated_groups(source: Source, groups: list[Group], generators: list[AnyGenerators]) -> list[Group]:
    """The groups whose generators can make wholly new rows, then the source; none unless most targets' can."""
    able = [
        (group, pair)
        for group, pair in zip(groups, generators, strict=False)
        if isinstance(pair, Generators) and isinstance(pair.data, Mixtures)
    ]
    if 2 * len(able) < len(generators):
        return []
    first = able[0][1]
    makers = [(group, pair, pair.target_masks) for group, pair in able]
    makers.append((groups[len(generators)], first, first.source_masks))
    return [replace(group, generate=partial(pair.generate, masks, source.encoding)) for group, pair, masks in makers]
