"""How much each stage trains, from the effort asked for."""

import os
from dataclasses import dataclass, fields, replace

from dagan_core.settings import Effort


@dataclass(frozen=True)
class Plan:
    chains: int  # independent mixtures, which together are the data generator
    sweeps: int  # of stochastic EM, in each chain
    components: int  # at most, for two classes
    masked_steps: int
    generator_rows: int  # of each table, at most
    mask_steps: int
    adversarial_steps: int  # at most
    copies: int  # of the source, at most
    tree_rows: int  # at most, unless the source itself has more
    trees: int  # at most, in one booster
    tree_rate: float
    network_steps: int
    network_width: int


PLANS: dict[Effort, Plan] = {
    "fast": Plan(2, 30, 48, 150, 6_000, 120, 0, 4, 12_000, 300, 0.25, 400, 96),
    "default": Plan(4, 90, 96, 400, 10_000, 300, 150, 8, 32_000, 1_000, 0.1, 1_600, 128),
    "best": Plan(12, 150, 128, 1_500, 20_000, 600, 400, 12, 80_000, 4_000, 0.05, 4_000, 192),
}
PLANS["default"] = replace(PLANS["default"], **{f.name: f.type(os.environ[f.name]) for f in fields(Plan) if f.name in os.environ})
