"""From a category's probabilities to a class, or to no fill at all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dagan_core.imputation.calibration import precision_threshold
from dagan_core.imputation.label_shift import reweigh
from dagan_core.imputation.tallies import ClassTally

MOST_RISK = 4  # a cell's chance of being wrong, over the share that may be; tuned on the imputation benchmark


@dataclass(frozen=True)
class Chooser:
    """Takes the class with the largest probability times `preference`, where that is sure enough.

    `shift` is how much more common each class is than in training. It reweighs the held-out cells too, so that
    `min_precision` holds for the new mix of classes.
    """

    holdout: ClassTally
    preference: np.ndarray  # (classes,)
    shift: np.ndarray  # (classes,)
    min_precision: float | None
    fillable: int  # how many of the classes may be chosen

    def best(self, probabilities: np.ndarray, permitted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """(rows,) classes among the (rows, fillable) that are `permitted`, and the chance that each is right."""
        probabilities = reweigh(probabilities, self.shift)
        scores = (probabilities * self.preference)[:, : self.fillable]
        classes = (scores if permitted is None else np.where(permitted, scores, -1)).argmax(1)
        return classes, probabilities[np.arange(len(classes)), classes]

    def choose(self, probabilities: np.ndarray, permitted: np.ndarray | None = None) -> np.ndarray:
        """(rows,) classes; NaN where the cell stays missing."""
        classes, confidence = self.best(probabilities, permitted)
        return np.where(confidence >= self.threshold, classes, np.nan)

    def held_out(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(cells,) of the held-out cells: the confidence, whether the best class is right, and the true class."""
        classes, confidence = self.best(self.holdout.estimates)
        entry = np.arange(len(classes)).repeat(self.holdout.counts)
        return confidence[entry], (classes == self.holdout.truth)[entry], self.holdout.truth[entry]

    @cached_property
    def threshold(self) -> float:
        if self.min_precision is None:
            return 0.0
        confidence, right, truth = self.held_out()
        # A doubtful cell is not written just because surer ones would cover for it: another table may have fewer.
        floor = max(min(0.5, self.min_precision), 1 - MOST_RISK * (1 - self.min_precision))
        return max(floor, precision_threshold(confidence, right, self.shift[truth], self.min_precision))
