"""How far evidence from generated rows can be believed."""

import numpy as np

from dagan_core.evaluation.results import Judgement
from dagan_core.task import Task

ENOUGH_ROWS = 100
LARGEST_TWO_SAMPLE_AUC = 0.8
LARGEST_TWO_SAMPLE_RISE = 0.15  # since the champion was trained; seeds and samples differ by less
# What re-masked rows are worth in labels, however many they are; and the labels from which they count for nothing.
TRUSTED_WORTH, UNTRUSTED_WORTH, MANY_LABELS = 150, 75, 400
# Tuned on the gate's development cases: the two-sample AUC from which an estimate is not believed at all, and the
# share of the loss by which even real source rows may then mislead.
UNBELIEVED_AUC, ERROR_AT_ANOTHER_SITE = 0.9, 0.03
_SHARE_FOR_GAPS = 0.25  # a real cell counts as this much invented, since the gaps around it are generated


def labels_outrank(measured: Judgement) -> bool:
    """Labels of a single class would reward a model for always naming it, so they never decide."""
    return measured.rows >= ENOUGH_ROWS and measured.classes > 1


def weight_of_labels(measured: Judgement, estimate_rows: int, trusted: bool) -> float:
    """How much a site's labels count beside the estimate, from 0 to 1."""
    if measured.classes < 2:
        return 0.0
    limit = TRUSTED_WORTH if trusted else UNTRUSTED_WORTH
    worth = estimate_rows * limit / (estimate_rows + limit) * max(0.0, 1 - measured.rows / MANY_LABELS)
    return measured.rows / (measured.rows + worth)


def doubts_about(estimate: Judgement, two_sample_auc: float, near_copies: bool) -> list[str]:
    """The reasons not to trust an estimate made on re-masked source rows."""
    doubts = []
    if two_sample_auc > LARGEST_TWO_SAMPLE_AUC:
        doubts.append(
            f"the augmented rows are easy to tell from the target's (two-sample AUC {two_sample_auc:.2f}), "
            "so its values probably differ too"
        )
    if near_copies:
        doubts.append(
            "the source's rows are far nearer to each other than to the target's, as when a person has several, "
            "so a model may know the held-out ones by heart; name the column that says whose they are as the group"
        )
    if estimate.rows < ENOUGH_ROWS:
        doubts.append(f"it rests on only {estimate.rows} held-out source rows")
    if estimate.classes < 2:
        doubts.append("the held-out source rows hold fewer than two classes")
    return doubts


def unconfirmed(gain: float, on_real_cells: float, loss: float, two_sample_auc: float) -> float:
    """The part of an estimated `gain` over a rival's `loss` that is in doubt where the target's values differ too.

    It is what rows without a generated cell or gap do not confirm, and an error that no source row can reveal.
    """
    distrust = np.interp(two_sample_auc, [LARGEST_TWO_SAMPLE_AUC, UNBELIEVED_AUC], [0, 1])
    return float(distrust * np.clip(gain - on_real_cells + ERROR_AT_ANOTHER_SITE * loss, 0, max(gain, 0)))


def optimism(task: Task, candidate: np.ndarray, rival: np.ndarray, invented_share: float) -> float:
    """The gain in log-loss that the candidate may owe to being judged on rows from its own generators.

    On rows wholly of its own making, a model beats any rival by construction: by the divergence between their
    predictions. These rows are only partly of its making, so that part is discounted.
    """
    return (invented_share + _SHARE_FOR_GAPS * (1 - invented_share)) * task.divergence(candidate, rival)
