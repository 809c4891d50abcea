"""A model's AUC at a site, from re-masked source rows, from the site's own rows, and from any labels that it has."""

import numpy as np

from dagan_core.evaluation.results import Estimate

Z = 1.96
BELIED = 3  # standard errors between the labels' AUC and the prior's, beyond which the prior gives way
# Standard errors of an AUC, tuned on the development sites and tables: the generators', and what a site adds that is
# plainly unlike the source; and the share of two estimates' disagreement that counts as error too.
GENERATORS_ERROR, ERROR_AT_A_DISTANCE, DISAGREEMENT_SHARE = 0.02, 0.02, 0.35
# Invented cells say less about the label than the site's real ones, so the truth may be higher by this much for each
# share of them. Tuned on the development table `flights`, where one column all but fixes the label.
UNDERSTATED_BY_INVENTED = 0.15
IMPLIED_ERROR = 0.03  # of the implied AUC where nothing has shifted, since no model is quite calibrated


def implied_auc(proba: np.ndarray) -> float:
    """The AUC if each row's label were drawn from its own (rows, classes) probabilities, as in NannyML's CBPE."""
    areas = []
    for column in proba.T[-1:] if proba.shape[1] == 2 else proba.T:
        values, counts = np.unique(column, return_counts=True)
        positives, negatives = values * counts, (1 - values) * counts
        if pairs := positives.sum() * negatives.sum():
            areas.append(positives @ (negatives.cumsum() - negatives / 2) / pairs)
    return float(np.mean(areas)) if areas else 0.5


def before_labels(remasked: Estimate, implied: float, two_sample_auc: float, invented_share: float = 0.0) -> Estimate:
    """Between the two, which err in different ways: half way at a site that is plainly unlike the source.

    The more the re-masked rows look like the site's, and the more there are, the more they count.
    """
    if remasked.high - remasked.low >= 1:
        return remasked
    distance, sampling = max(0.0, 2 * two_sample_auc - 1), (remasked.high - remasked.low) / (2 * Z)
    weight = (1 + (1 - distance) * IMPLIED_ERROR**2 / (IMPLIED_ERROR**2 + sampling**2)) / 2
    disagreement = DISAGREEMENT_SHARE * (implied - remasked.value)
    error = np.linalg.norm([weight**0.5 * sampling, GENERATORS_ERROR, ERROR_AT_A_DISTANCE * distance, disagreement])
    found = _around(weight * remasked.value + (1 - weight) * implied, float(error))
    return found.model_copy(update={"high": min(1.0, found.high + UNDERSTATED_BY_INVENTED * invented_share)})


def after_labels(prior: Estimate, measured: Estimate, labels: np.ndarray) -> Estimate:
    """Each counts by its precision. A prior that the labels belie is widened until they no longer do."""
    counts = np.bincount(labels)
    if (counts > 0).sum() < 2:
        return prior
    # A few rows that happen to be ranked well would claim no error at all, so theirs is at least what is expected.
    noise = max(
        _expected_variance(min(prior.value, measured.value), counts[counts > 0]),
        ((measured.high - measured.low) / (2 * Z)) ** 2,
    )
    surprise = measured.value - prior.value
    doubt = max((max(prior.high - prior.value, prior.value - prior.low) / Z) ** 2, surprise**2 - BELIED**2 * noise)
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
