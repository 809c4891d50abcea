"""Judging the models at one site, from all that is known of it.

A site's model is its members and a correction. Re-masked source rows can judge the members, but have the source's
base rate. So the correction is judged on the site's own rows: by its base rate where that is known, and by its labels.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.data.neighbours import has_near_copies
from dagan_core.evaluation import site_auc
from dagan_core.evaluation.bootstrap import Bootstrap, estimate
from dagan_core.evaluation.judging import Evidence, Losses, Models, ask, bootstrap_of, judge, mean_losses
from dagan_core.evaluation.predictions import Predictions, at_site, correction_of, schema_of, uncorrected
from dagan_core.evaluation.provenance import History
from dagan_core.evaluation.results import Estimate, Scores, TargetEvaluation
from dagan_core.evaluation.trust import (
    LARGEST_TWO_SAMPLE_AUC,
    doubts_about,
    labels_outrank,
    unconfirmed,
    weight_of_labels,
)
from dagan_core.fitting.class_shares import with_shares
from dagan_core.scoring.correction import Correction
from dagan_core.scoring.encoding import OTHER

ENOUGH_COPIED_ROWS, MOST_OWN_ROWS = 8_000, 2_000  # time limits
# Each label both corrects and judges. Where there is nothing to correct, that doubles the variance of the gain, and a
# bootstrap of the judging alone does not see it.
CROSS_FITTING_SPREAD = 2**0.5
_SELECTIVE = "its labelled rows seem chosen by their class, as when only confirmed cases are recorded"


@dataclass(frozen=True)
class Holdout:
    """The source rows that judge: (rows,) which they are, their draws, and the models that they may judge."""

    chosen: np.ndarray
    bootstrap: Bootstrap
    models: Models


@dataclass(frozen=True)
class Site:
    """One target, and `models` as they serve it. `cross_fitted` is as in `learners.retraining.Candidate`."""

    name: str
    source: Source
    target: Target
    augmented: Augmented
    models: Models
    cross_fitted: np.ndarray | None
    history: History | None

    def evaluate(self, holdout: Holdout, rng: np.random.Generator) -> tuple[TargetEvaluation, Evidence]:
        """What is found, and the evidence that counts."""
        members = {role: uncorrected(at_site(model, self.name)) for role, model in holdout.models.items()}
        remasked, two_sample_auc = self._remasked(holdout, members), self.augmented.two_sample_auc
        near_copies = has_near_copies(self.source, self.target)
        doubts = doubts_about(remasked.judgement, two_sample_auc, near_copies)
        own = ask(
            self.models, self.target.rows.sample(min(len(self.target.rows), MOST_OWN_ROWS), random_state=0), self.source
        )
        labelled = self._judging_rows(rng)
        measured, corrected = self._measured(*labelled) if labelled else (None, {})

        expected = replace(remasked, losses=self._expected_losses(remasked, own, corrected))
        if "champion" in members:
            expected = replace(expected, unconfirmed=self._unconfirmed(remasked, holdout, members, near_copies, rng))
        aucs = {
            role: site_auc.before_labels(
                scores.auc, site_auc.implied_auc(own[role].proba), two_sample_auc, self.augmented.invented_share
            )
            for role, scores in remasked.scores.items()
        }
        if near_copies:
            aucs = {role: auc.model_copy(update={"low": min(auc.low, 0.5)}) for role, auc in aucs.items()}
        outranked = measured is not None and labels_outrank(measured.judgement)
        if measured and labelled:
            labels = self.target.labels[labelled[0]]
            aucs = {role: site_auc.after_labels(auc, measured.scores[role].auc, labels) for role, auc in aucs.items()}
        if measured and outranked and (near_copies or len(members) < len(self.models)):
            combined = measured
        else:
            weight = weight_of_labels(measured.judgement, remasked.rows, trusted=not doubts) if measured else 0.0
            combined = _combine(expected, measured or remasked, weight, aucs)
        if measured and outranked:
            combined = replace(combined, rows=measured.rows, classes=measured.classes)
        found = TargetEvaluation(
            estimate=remasked.judgement,
            measured=measured.judgement if measured else None,
            combined=combined.judgement,
            basis="labels" if outranked else "estimate",
            two_sample_auc=two_sample_auc,
            invented_share=self.augmented.invented_share,
            doubts=[] if outranked and not near_copies else doubts,
            label_faults=[f'At "{self.name}", {fault}.' for fault in self._label_faults()],
        )
        return found, combined

    def _label_faults(self) -> list[str]:
        correction = correction_of(self.models["candidate"])
        return self.target.suspicions + [_SELECTIVE] * bool(correction and correction.selective)

    def _remasked(self, holdout: Holdout, members: Models) -> Evidence:
        source, chosen = self.source, holdout.chosen[self.augmented.origins].sum()
        values, origins = self.augmented.part(holdout.chosen, -(-ENOUGH_COPIED_ROWS // max(1, chosen)))
        answers = ask(members, _with_own_levels(source.decode(values), source.rows.iloc[origins]), source)
        draws = holdout.bootstrap.over(source.people[origins])
        return judge(answers, source.labels[origins], draws, source, self.augmented.invented_share)

    def _unconfirmed(
        self, remasked: Evidence, holdout: Holdout, members: Models, near_copies: bool, rng: np.random.Generator
    ) -> float:
        """How much of the estimated gain over the champion is in doubt, in units of loss."""
        loss = remasked.losses["champion"][0]
        gain, two_sample_auc = loss - remasked.losses["candidate"][0], self.augmented.two_sample_auc
        if near_copies:  # the model that knows more rows by heart wins
            return max(gain, 0.0)
        if gain <= 0 or two_sample_auc <= LARGEST_TWO_SAMPLE_AUC:
            return 0.0
        return unconfirmed(gain, self._gain_on_real_cells(holdout, members, rng), loss, two_sample_auc)

    def _gain_on_real_cells(self, holdout: Holdout, members: Models, rng: np.random.Generator) -> float:
        """On held-out rows that are given the gaps of random target rows."""
        source, rows = self.source, np.flatnonzero(holdout.chosen)
        rows = np.tile(rows, max(1, min(len(self.augmented.values), ENOUGH_COPIED_ROWS // max(1, len(rows)))))
        missing = self.target.rows.iloc[rng.integers(len(self.target.rows), size=len(rows))].isna().to_numpy()
        masked = source.rows.iloc[rows].reset_index(drop=True).mask(missing)
        answers = ask({role: members[role] for role in ("candidate", "champion")}, masked, source)
        own, rival = (source.task.row_losses(source.labels[rows], each.proba) for each in answers.values())
        return float(np.mean(rival - own))

    def _judging_rows(self, rng: np.random.Generator) -> tuple[np.ndarray, Bootstrap] | None:
        """The labelled rows whose people trained no model's members, and their draws."""
        target, correction = self.target, correction_of(self.models["candidate"])
        if not target.labelled.any() or (correction and correction.selective):
            return None
        chosen = target.parts.holdout if self.cross_fitted is None else ~np.isnan(self.cross_fitted).any(1)
        chosen = chosen & target.labelled & (True if target.known is None else ~target.known[0])
        if self.history and "champion" in self.models:
            chosen &= self.history.unseen_in(self.name, target, self.source, schema_of(self.models["champion"]))
        if not chosen.any():
            return None
        bootstrap = bootstrap_of(target.people[chosen], self.source, rng)
        return np.flatnonzero(chosen & np.isin(target.people, bootstrap.units)), bootstrap

    def _measured(self, chosen: np.ndarray, bootstrap: Bootstrap) -> tuple[Evidence, Losses]:
        """The models on the site's labels, and how much each one's correction adds to its loss there."""
        source, rows, labels = self.source, self.target.rows.iloc[chosen], self.target.labels[chosen]
        draws, answers = bootstrap.over(self.target.people[chosen]), ask(self.models, rows, source)
        corrections = {role: own for role, model in self.models.items() if (own := correction_of(model))}
        # A correction flatters its model on the labels that it was fitted on, by an amount that it knows.
        optimism = {
            role: each.optimism * self._share_among(rows, role, each) / len(rows) for role, each in corrections.items()
        }
        if self.cross_fitted is not None:
            proba, optimism["candidate"] = self.cross_fitted[chosen], 0.0
            answers["candidate"] = Predictions.of(self.models["candidate"], proba)
        losses = {
            role: loss + optimism.get(role, 0.0) for role, loss in mean_losses(answers, labels, draws, source).items()
        }
        members = ask({role: uncorrected(self.models[role]) for role in corrections}, rows, source)
        added = {role: losses[role] - loss for role, loss in mean_losses(members, labels, draws, source).items()}
        for role in (role for role, each in corrections.items() if each.labels):
            wider = (CROSS_FITTING_SPREAD - 1) * (added[role] - added[role][0])
            losses[role], added[role] = losses[role] + wider, added[role] + wider
        # How much it flatters the other metrics is not known, so those are the members' alone.
        found = judge(answers | {role: members[role] for role in members if optimism[role]}, labels, draws, source)
        scores = {role: _with_loss(each, losses[role]) for role, each in found.scores.items()}
        return replace(found, scores=scores, losses=losses), added

    def _share_among(self, rows: pd.DataFrame, role: str, correction: Correction) -> float:
        """The share of the labels that a correction was fitted on which are among `rows`; at most all."""
        provenance, schema = self.history.provenance if self.history else None, schema_of(self.models[role])
        share = (
            provenance.share_still_among(self.name, rows, schema)
            if role == "champion" and provenance and schema
            else None
        )
        return min(1.0, len(rows) / max(1, correction.labels)) if share is None else share

    def _expected_losses(self, remasked: Evidence, own: dict[str, Predictions], corrected: Losses) -> Losses:
        """The members' losses on re-masked rows, plus what the site's base rate or else its labels add to them."""
        shares = self._base_rate()
        if shares is None:
            return {role: loss + corrected.get(role, 0.0) for role, loss in remasked.losses.items()}
        # Whatever the labels are, missing their shares costs exactly this much.
        cost = {
            role: self.source.task.divergence(with_shares(each.proba, shares), each.proba) for role, each in own.items()
        }
        return {role: loss + cost[role] for role, loss in remasked.losses.items()}

    def _base_rate(self) -> np.ndarray | None:
        """The classes' shares, as the candidate was told them, or else the champion."""
        classes = list(self.models["candidate"].classes)
        for model in self.models.values():
            if (correction := correction_of(model)) and correction.base_rate and list(model.classes) == classes:
                return np.array(correction.base_rate)
        return None


def _with_own_levels(decoded: pd.DataFrame, original: pd.DataFrame) -> pd.DataFrame:
    """Encoding merges rare levels, which a champion may tell apart, or read as numbers."""
    for name in decoded.select_dtypes("category"):
        if (merged := (decoded[name] == OTHER).to_numpy()).any():
            decoded[name] = pd.Categorical(
                np.where(merged, original[name].astype(object), decoded[name].astype(object))
            )
    return decoded


def _with_loss(scores: Scores, loss: np.ndarray) -> Scores:
    return scores.model_copy(update={"log_loss": estimate(loss, np.inf)}) if loss[0] else scores


def _combine(expected: Evidence, measured: Evidence, weight: float, aucs: dict[str, Estimate]) -> Evidence:
    """`measured` counts by `weight`, and `expected` for the rest."""

    def blend(first: Estimate, second: Estimate) -> Estimate:
        return Estimate(**{end: (1 - weight) * value + weight * getattr(second, end) for end, value in first})

    losses = {role: (1 - weight) * loss + weight * measured.losses[role] for role, loss in expected.losses.items()}
    scores = {}
    for role, own in expected.scores.items():
        blended = {metric: blend(value, getattr(measured.scores[role], metric)) for metric, value in own}
        scores[role] = _with_loss(Scores(**blended | {"auc": aucs[role]}), losses[role])
    allowances = {rival: (1 - weight) * each for rival, each in expected.allowances.items()}
    return replace(
        expected, scores=scores, losses=losses, allowances=allowances, unconfirmed=(1 - weight) * expected.unconfirmed
    )
