"""What a label is. Learners, generators and the evaluation ask the task, and assume nothing of labels themselves."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, rel_entr

from dagan_core.evaluation import metrics
from dagan_core.evaluation.bootstrap import Resampled, estimate
from dagan_core.evaluation.results import Estimate, Scores
from dagan_core.scoring.network import softmax

if TYPE_CHECKING:
    from torch import Tensor

UNLABELLED = -1
_LARGEST_LOSS = -np.log(metrics.SMALLEST_PROBABILITY)
_UNKNOWN = Estimate(value=0.5, low=0, high=1)


@dataclass(frozen=True)
class Classification:
    """`labels` are (rows,) class numbers, or UNLABELLED. `logits` and `proba` are (rows, classes)."""

    classes: int

    @property
    def outputs(self) -> int:
        """Of a network."""
        return self.classes

    @property
    def trees_per_round(self) -> int:
        """Of a booster, which for two classes scores only the second."""
        return 1 if self.classes == 2 else self.classes

    def labelled(self, labels: np.ndarray) -> np.ndarray:
        return labels != UNLABELLED

    def strata(self, labels: np.ndarray, visible: np.ndarray) -> np.ndarray:
        """(rows,) what the generators are told of each label: its class where `visible`, else UNLABELLED."""
        return np.where(visible, labels, UNLABELLED)

    def unseen(self, labels: np.ndarray, training: np.ndarray) -> np.ndarray:
        """(rows,) whether a row's class has no row among those marked in `training`."""
        return np.isin(labels, np.setdiff1d(np.arange(self.classes), labels[training]))

    def shares(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=self.classes) / len(labels)

    def baseline(self, labels: np.ndarray) -> np.ndarray:
        """(outputs,) the best logits for a row of which nothing is known. Half a row keeps an absent class finite."""
        return np.log(np.bincount(labels, minlength=self.classes) + 0.5)

    def predict(self, logits: np.ndarray) -> np.ndarray:
        return softmax(logits)

    def row_losses(self, labels: np.ndarray, proba: np.ndarray) -> np.ndarray:
        return metrics.row_losses(labels, proba)

    def torch_losses(self, labels: "Tensor", logits: "Tensor") -> "Tensor":
        """`row_losses` for training a network."""
        from torch.nn.functional import cross_entropy

        return cross_entropy(logits, labels, reduction="none")

    def gradients(self, labels: np.ndarray, scores: np.ndarray, baseline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows, trees_per_round) the loss's first and second derivatives by a booster's raw `scores`."""
        proba = softmax(scores + baseline) if scores.ndim == 2 else expit(scores + baseline[1] - baseline[0])[:, None]
        return proba - (labels[:, None] == np.arange(self.classes)[-self.trees_per_round :]), proba * (1 - proba)

    def divergence(self, proba: np.ndarray, other: np.ndarray) -> float:
        """How much more `other` would lose on a row if `proba` were the truth: the Kullback-Leibler divergence."""
        total = rel_entr(proba, np.maximum(other, metrics.SMALLEST_PROBABILITY)).sum()
        return max(float(total / max(len(proba), 1)), 0.0)

    def scores(self, labels: np.ndarray, proba: np.ndarray, predicted: np.ndarray, rows: Resampled) -> Scores:
        """One model's metrics with 95% intervals. `predicted` holds the class it chose for each row."""
        if not len(labels):
            log_loss = Estimate(value=np.log(self.classes), low=0, high=_LARGEST_LOSS)
            return Scores(log_loss=log_loss, auc=_UNKNOWN, f1=_UNKNOWN, calibration_error=_UNKNOWN)
        # Ranking afresh in every draw would cost a thousand sorts; to first order the AUC is linear in the weights.
        auc, influence = metrics.auc_influence(labels, proba)
        counts = rows.totals(metrics.f1_terms(labels, predicted, self.classes))
        return Scores(
            log_loss=estimate(rows.means(self.row_losses(labels, proba)), _LARGEST_LOSS),
            auc=estimate(auc + rows.totals(influence), 1) if len(np.unique(labels)) > 1 else _UNKNOWN,
            f1=estimate(metrics.f1_of(counts, metrics.rarer_class(labels, self.classes)), 1),
            calibration_error=estimate(np.abs(rows.means(metrics.calibration_terms(labels, proba))).sum(axis=0), 1),
        )


Task = Classification
