"""A model's AUC at a site, from re-masked source rows, from the site's own rows, and from any labels that it has."""

import numpy as np

from dagan_core.evaluation.results import Estimate

Z = 1.96
# Tuned on the development sites and tables.
LEAST_ERROR, ERROR_AT_A_DISTANCE = 0.01, 0.025  # standard errors: the generators', and that of a site unlike the source


def implied_auc(proba: np.ndarray) -> float:
    """The AUC if each row's label were drawn from its own (rows, classes) probabilities (Kivimäki et al., 2025)."""
    areas = []
    for column in proba.T[-1:] if proba.shape[1] == 2 else proba.T:
        values, counts = np.unique(column, return_counts=True)
        positives, negatives = values * counts, (1 - values) * counts
        if pairs := positives.sum() * negatives.sum():
            areas.append(positives @ (negatives.cumsum() - negatives / 2) / pairs)
    return float(np.mean(areas)) if areas else 0.5


def before_labels(remasked: Estimate, implied: float, two_sample_auc: float) -> Estimate:
    """Half way between the two, which err in different ways. The more they differ, the less either is believed."""
    if remasked.high - remasked.low >= 1:
        return remasked
    distance = max(0.0, 2 * two_sample_auc - 1)
    sampling = (remasked.high - remasked.low) / (2 * Z)
    error = np.linalg.norm([sampling, LEAST_ERROR, ERROR_AT_A_DISTANCE * distance, (implied - remasked.value) / 2])
    return _around((remasked.value + implied) / 2, float(error))


def after_labels(prior: Estimate, measured: Estimate, labels: np.ndarray) -> Estimate:
    """Each counts by its precision. A prior that the labels belie is widened until they no longer do."""
    counts = np.bincount(labels)
    if (counts > 0).sum() < 2:
        return prior
    # A few rows that happen to be ranked well would claim no error at all, so theirs is at least what is expected.
    noise = max(_expected_variance(prior.value, counts[counts > 0]), ((measured.high - measured.low) / (2 * Z)) ** 2)
    surprise = measured.value - prior.value
    doubt = max((max(prior.high - prior.value, prior.value - prior.low) / Z) ** 2, surprise**2 - 2 * noise)
    weight = doubt / (doubt + noise)
    return _around(prior.value + weight * surprise, np.sqrt(weight * noise))


def _expected_variance(auc: float, counts: np.ndarray) -> float:
    """Of an AUC averaged over classes of these sizes, after Hanley and McNeil (1982)."""
    auc = float(np.clip(auc, 0.5, 0.999))
    placement = (auc / (2 - auc) + 2 * auc**2 / (1 + auc)) / 2 - auc**2
    each = placement * (1 / counts + 1 / (counts.sum() - counts))
    return float(each.mean() / max(1, len(counts) / 2))


def _around(value: float, error: float) -> Estimate:
    return Estimate(value=value, low=max(0.0, value - Z * error), high=min(1.0, value + Z * error))
