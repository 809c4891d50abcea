"""From a category's probabilities to a class, or to no fill at all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dagan_core.imputation.calibration import precision_threshold
from dagan_core.imputation.ensemble import HoldoutCells
from dagan_core.imputation.label_shift import reweigh

MOST_RISK = 4  # a cell's chance of being wrong, over the share that may be; tuned on the imputation benchmark


@dataclass(frozen=True)
class Chooser:
    """Takes the class with the largest probability times `preference`, where that is sure enough.

    `shift` is how much more common each class is than in training. It reweighs the held-out cells too, so that
    `min_precision` holds for the new mix of classes.
    """

    holdout: HoldoutCells
    preference: np.ndarray  # (classes,)
    shift: np.ndarray  # (classes,)
    min_precision: float | None
    fillable: int  # how many of the classes may be chosen

    def best(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows,) classes, and the chance that each is right."""
        probabilities = reweigh(probabilities, self.shift)
        classes = (probabilities * self.preference)[:, : self.fillable].argmax(1)
        return classes, probabilities[np.arange(len(classes)), classes]

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """(rows,) classes; NaN where the cell stays missing."""
        classes, confidence = self.best(probabilities)
        return np.where(confidence >= self.threshold, classes, np.nan)

    @cached_property
    def threshold(self) -> float:
        if self.min_precision is None:
            return 0.0
        classes, confidence = self.best(self.holdout.estimates)
        right, weights = classes == self.holdout.truth, self.shift[self.holdout.truth]
        # A doubtful cell is not written just because surer ones would cover for it: another table may have fewer.
        floor = max(min(0.5, self.min_precision), 1 - MOST_RISK * (1 - self.min_precision))
        return max(floor, precision_threshold(confidence, right, weights, self.min_precision))
