"""Noticing labels that are no fair sample of a site's rows."""

import numpy as np
from scipy.special import xlogy

from dagan_core.fitting.class_shares import with_shares
from dagan_core.task import UNLABELLED

# Beyond the base rates of the development sites, the furthest of which is 2.3 from what its model expects.
SUSPICIOUS_LOG_ODDS, SUSPICION_PER_LOG_ODDS = 3.0, 2.0


def chosen_by_class(labels: np.ndarray, probabilities: np.ndarray) -> bool:
    """Whether having a label seems to depend on the class, as where a site records only its confirmed cases.

    From all of a site's rows, and a model's probabilities for them. Two signs add up, as log-odds. The labels may be
    further from the expected shares than real base rates are. And if a class is favoured, the rows that have labels
    are those to which the model gives that class, which is not so if the class is simply common at the site.
    """
    labelled = labels != UNLABELLED
    if not labelled.any():
        return False
    expected = probabilities.mean(0).clip(1e-6, 1 - 1e-6)
    shares = (np.bincount(labels[labelled], minlength=len(expected)) + expected) / (labelled.sum() + 1)
    log_odds = np.log(shares / (1 - shares) * (1 - expected) / expected)[shares.argmax()]
    suspicion = SUSPICION_PER_LOG_ODDS * (log_odds - SUSPICIOUS_LOG_ODDS)
    if not labelled.all():
        at_random = labelled.mean()
        by_class = (probabilities @ (at_random * shares / expected).clip(max=1)).clip(1e-6, 1 - 1e-6)
        by_class = with_shares(np.c_[by_class, 1 - by_class], np.array([at_random, 1 - at_random]))[:, 0]
        suspicion += (xlogy(labelled, by_class / at_random) + xlogy(~labelled, (1 - by_class) / (1 - at_random))).sum()
    return bool(suspicion > 0)
