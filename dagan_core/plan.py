"""How much each stage trains, for each effort."""

from dataclasses import dataclass

from dagan_core.settings import Effort


@dataclass(frozen=True)
class Plan:
    """Upper bounds. Small tables use less, and what stops improving stops early."""

    generator_rows: int  # sampled from each of the two tables
    masked_steps: int  # of the data generator's network
    chains: int  # mixtures, each from its own start
    sweeps: int  # of stochastic EM, in each chain
    components: int  # of each mixture, for a few classes
    mask_steps: int
    adversarial_steps: int
    copies: int  # of the source, for each target
    tree_rows: int  # of those copies, for all targets together, unless the source itself has more
    trees: int  # in one booster
    tree_rate: float
    network_steps: int
    network_width: int


PLANS: dict[Effort, Plan] = {
    "fast": Plan(
        generator_rows=6_000,
        masked_steps=120,
        chains=2,
        sweeps=30,
        components=48,
        mask_steps=100,
        adversarial_steps=0,
        copies=4,
        tree_rows=12_000,
        trees=260,
        tree_rate=0.2,
        network_steps=350,
        network_width=96,
    ),
    "default": Plan(
        generator_rows=10_000,
        masked_steps=400,
        chains=4,
        sweeps=72,
        components=96,
        mask_steps=250,
        adversarial_steps=150,
        copies=8,
        tree_rows=32_000,
        trees=1_000,
        tree_rate=0.1,
        network_steps=1_500,
        network_width=128,
    ),
    "best": Plan(
        generator_rows=20_000,
        masked_steps=1_500,
        chains=12,
        sweeps=150,
        components=128,
        mask_steps=600,
        adversarial_steps=400,
        copies=12,
        tree_rows=64_000,
        trees=3_000,
        tree_rate=0.06,
        network_steps=4_000,
        network_width=192,
    ),
}
