"""What a site's people, base rate and labels change in a model's probabilities."""

from dataclasses import dataclass

import numpy as np

from .members import Member
from .network import softmax

SMALLEST_PROBABILITY = 1e-6  # a member that is certain must still be open to correction


def as_log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities + SMALLEST_PROBABILITY)


@dataclass(frozen=True)
class Correction:
    """A site's logits are `scale` times the model's own, plus `bias`, plus those of each of `terms`.

    Attributes:
        labels: How many labels it was fitted on.
        optimism: Their total cross-fitted loss less their total loss under this correction, in nats. Add it to this
            model's loss on those labels before comparing it with a model that has not seen them.
        selective: Whether the labelled rows seemed chosen by their class, so that they did not set the base rate.
        base_rate: The classes' shares at the site, where the user gave any.
    """

    bias: list[float]
    scale: float = 1.0
    terms: tuple[Member, ...] = ()
    labels: int = 0
    optimism: float = 0.0
    selective: bool = False
    base_rate: list[float] | None = None

    def logits(self, values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """(rows, classes) from encoded values, and the probabilities that the members give them."""
        return self.scale * as_log(probabilities) + self.bias + sum(term.logits(values) for term in self.terms)

    def __call__(self, values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return softmax(self.logits(values, probabilities))
