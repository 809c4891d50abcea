"""What the validation rows say about a data generator, whose training never saw their labels."""

from dataclasses import dataclass

import numpy as np

from dagan_core.fitting.temperature import logit_losses

POWERS = np.linspace(0, 1.5, 31)  # inverse temperatures to try
FEWEST_NATS = 3.0  # gained over the class frequencies alone, below which chance may be the cause


@dataclass(frozen=True)
class Evidence:
    """How well the generator tells a row's label from its observed cells.

    `label_share` limits a leak. A row completed with its label gets invented cells that point to that label,
    as strongly as the generator believes they should, and the classifier shares its beliefs: on shuffled labels such
    rows would score well above chance. A row completed without its label errs the other way, since its invented cells
    add nothing. So held-out rows are completed with their labels only in that share of cases: the part of the
    generator's confidence that real cells bear out. On shuffled labels that is none.
    """

    skill: float  # nats a row gained over the class frequencies, with the probabilities tempered at their best
    label_share: float


def weigh(proba: np.ndarray, labels: np.ndarray, frequencies: np.ndarray) -> Evidence:
    """From the generator's (rows, classes) probabilities, the true labels, and the classes' shares in training."""
    if not len(labels):
        return Evidence(0.0, 0.0)
    # A few draws cannot show a probability near zero, hence the floor.
    log_ratios = np.log(0.99 * proba + 0.01 * frequencies) - np.log(frequencies)
    losses = np.array([logit_losses(power * log_ratios + np.log(frequencies), labels).sum() for power in POWERS])
    label_share = min(1.0, POWERS[losses.argmin()]) if losses[0] - losses.min() > FEWEST_NATS else 0.0
    return Evidence(float((losses[0] - losses.min()) / len(labels)), float(label_share))
