"""The evaluation and the gate, on a logistic world whose best model for any pattern of gaps is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.evaluation.comparison import evaluate
from dagan_core.evaluation.gate import decide
from dagan_core.evaluation.results import Evaluation, Gain
from dagan_core.evaluation.settings import GateSettings
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.schema import Column, Label, Schema

NAMES = ["a", "b", "c", "d"]
WEIGHTS = np.array([1.5, 1.0, 1.0, 0.5])
SCHEMA = Schema(tuple(Column(name, "number") for name in NAMES), Label("y", ("no", "yes")))


@dataclass
class Logistic:
    """The best model there is, unless it takes the gaps in `misreads` for large values or has other weights."""

    misreads: str = ""
    weights: tuple = tuple(WEIGHTS)
    classes: tuple = ("no", "yes")
    complete_rows_sharpness: float = 1.0

    def predict_proba(self, frame):
        values = frame[NAMES].fillna(dict.fromkeys(self.misreads, 1.5)).to_numpy()
        unknown = np.isnan(values) @ np.square(self.weights)
        logits = np.nan_to_num(values) @ self.weights / np.sqrt(1 + np.pi * unknown / 8)
        yes = expit(logits * np.where(frame.notna().all(axis=1), self.complete_rows_sharpness, 1))
        return np.column_stack([{"no": 1 - yes, "yes": yes}.get(name, 0 * yes) for name in self.classes])


def table(rows, seed, lacking="", weights=WEIGHTS):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=NAMES)
    frame["y"] = np.where(rng.random(rows) < expit(frame.to_numpy() @ weights), "yes", "no")
    return frame.assign(**dict.fromkeys(lacking, np.nan))


def run(candidate, champion, lacking="a", *, rows=4000, seed=0, labelled=None, two_sample_auc=0.55, invented_share=0.0):
    """One target for each letter of `lacking`, which lacks that column."""
    source = Source.prepare(table(rows, seed), SCHEMA)
    targets, augmented = {}, {}
    for name in lacking:
        frame = table(50, seed + 1, name).drop(columns="y") if labelled is None else labelled
        targets[name] = Target.prepare(source.encoding, frame)
        copies = np.tile(np.where(np.array(NAMES) == name, np.nan, source.values), (2, 1, 1))
        augmented[name] = Augmented(copies, np.arange(rows), two_sample_auc, invented_share)
    return evaluate(source, targets, augmented, candidate, Logistic(misreads="abcd"), champion, seed)


def outcome(evaluation, **settings):
    decision = decide(evaluation, GateSettings(**settings))
    assert decision.promoted == (decision.outcome in ("first", "better"))
    return decision.outcome


def test_the_estimate_holds_the_truth_and_survives_json():
    evaluation = run(Logistic(), None)
    truth = table(100_000, 99, "a")
    low, high = evaluation.targets["a"].estimated_auc_interval
    assert low < roc_auc_score(truth.y, Logistic().predict_proba(truth)[:, 1]) < high < low + 0.12
    assert evaluation.targets["a"].trusted
    assert evaluation.targets["a"].estimate.rows == evaluation.source.rows == pytest.approx(600, abs=60)
    assert Evaluation.model_validate_json(evaluation.model_dump_json()) == evaluation == run(Logistic(), None)


def test_the_estimate_looks_at_the_sites_own_rows():
    rows = table(100_000, 7, "a").query("abs(b) < 0.5 and abs(c) < 0.5")  # people who are hard to tell apart
    target = run(Logistic(), None, labelled=rows[:1000].drop(columns="y"), two_sample_auc=0.9).targets["a"]
    truth = roc_auc_score(rows.y, Logistic().predict_proba(rows)[:, 1])
    assert target.estimated_auc_interval[0] < truth < target.estimate.candidate.auc.low - 0.05


def test_the_first_version_is_promoted():
    assert outcome(run(Logistic(), None)) == "first"


@pytest.mark.parametrize("invented_share", [0, 0.5])
def test_a_champion_that_has_not_seen_the_pattern_is_replaced(invented_share):
    assert outcome(run(Logistic(), Logistic(misreads="a"), invented_share=invented_share)) == "better"


def test_one_new_target_among_unchanged_ones_replaces_the_champion():
    assert outcome(run(Logistic(), Logistic(misreads="a"), "abcd")) == "better"


def test_a_worse_candidate_and_an_equal_one_are_not_promoted():
    assert outcome(run(Logistic(misreads="a"), Logistic())) == "worse"
    assert outcome(run(Logistic(), Logistic())) == "inconclusive"


def test_a_gain_overall_does_not_excuse_harm_to_one_target():
    evaluation = run(Logistic(misreads="d"), Logistic(misreads="a"), "ad")
    assert evaluation.over_champion.low > 0.1
    assert outcome(evaluation) == "worse"
    assert decide(evaluation, GateSettings()).reason.startswith('Target "d" would lose')
    assert outcome(evaluation, max_target_loss=0.5) == "better"


def test_the_source_may_lose_only_as_much_as_the_setting_says():
    evaluation = run(Logistic(complete_rows_sharpness=0.4), Logistic(misreads="a"))
    assert outcome(evaluation, max_source_loss=0.5) == "better"
    assert decide(evaluation, GateSettings(max_source_loss=0.02)).reason.startswith("The source would lose")


@pytest.mark.slow
def test_models_that_differ_only_by_equal_noise_are_rarely_promoted():
    promotions = 0
    for seed in range(40):
        noise = np.random.default_rng(seed).normal(size=(2, 3))
        first, second = (
            Logistic(weights=tuple(WEIGHTS + np.append(0, 0.2 * row / np.linalg.norm(row)))) for row in noise
        )
        promotions += outcome(run(first, second, rows=2000, seed=seed)) == "better"
    assert promotions <= 2


def test_another_seed_must_win_by_a_margin():
    evaluation = run(Logistic(), Logistic()).model_copy(update={"over_champion": Gain(value=0.04, low=0.02, high=0.06)})
    assert (outcome(evaluation), outcome(evaluation.model_copy(update={"reseeded": True}))) == (
        "better",
        "inconclusive",
    )


@pytest.mark.parametrize(("two_sample_auc", "expected"), [(0.6, "better"), (0.92, "inconclusive"), (0.99, "held")])
def test_an_untrusted_gain_must_be_seen_on_real_cells_too(two_sample_auc, expected):
    # The generated rows lack "a", which the target's own rows have.
    complete = table(50, 1).drop(columns="y")
    evaluation = run(Logistic(), Logistic(misreads="a"), labelled=complete, two_sample_auc=two_sample_auc)
    assert outcome(evaluation) == expected
    assert outcome(run(Logistic(), Logistic(misreads="a"), two_sample_auc=two_sample_auc)) == "better"


def test_a_win_on_rows_wholly_of_the_candidates_making_proves_nothing():
    evaluations = [run(Logistic(), Logistic(misreads="a"), seed=seed, invented_share=1.0) for seed in range(5)]
    assert all(evaluation.over_champion.low > 0.1 for evaluation in evaluations)
    assert sum(outcome(evaluation) == "better" for evaluation in evaluations) <= 1


def test_a_hundred_judging_labels_outrank_the_estimate():
    # At the target "d" counts the other way, which only the champion knows.
    weights = WEIGHTS * [1, 1, 1, -2]
    few, many = (
        run(Logistic(), Logistic(weights=tuple(weights)), labelled=table(rows, 5, "a", weights), two_sample_auc=0.99)
        for rows in (30, 900)
    )
    assert (few.targets["a"].basis, few.targets["a"].trusted, outcome(few)) == ("estimate", False, "better")
    assert (many.targets["a"].basis, many.targets["a"].trusted, outcome(many)) == ("labels", True, "worse")
    assert decide(few, GateSettings()).reason.endswith('The estimate is untrusted for "a".')
    assert many.targets["a"].estimated_auc < many.targets["a"].estimate.candidate.auc.value - 0.03
    assert many.targets["a"].judged.over_unadapted.allowance == 0


def test_labels_of_one_class_are_scored_but_do_not_decide():
    evaluation = run(Logistic(), Logistic(misreads="a"), labelled=table(40, 5, "a").assign(y="yes"))
    assert evaluation.targets["a"].measured.classes == 1
    assert (evaluation.targets["a"].basis, outcome(evaluation)) == ("estimate", "better")
    assert Evaluation.model_validate_json(evaluation.model_dump_json()) == evaluation


@pytest.mark.parametrize("rows", [3, 60])
def test_a_few_rows_are_too_little_evidence(rows):
    evaluation = run(Logistic(), Logistic(misreads="a"), rows=rows)
    assert "held-out source rows" in evaluation.targets["a"].doubts[0]
    assert outcome(evaluation) == "inconclusive"


def test_a_champions_classes_are_matched_by_name():
    assert run(Logistic(), Logistic(classes=("yes", "maybe", "no"))).over_champion.value == pytest.approx(0)
    assert outcome(run(Logistic(), Logistic(classes=("maybe", "no")))) == "better"


def test_a_models_own_threshold_sets_its_f1():
    class Eager(Logistic):
        def decide(self, proba):
            return np.zeros(len(proba), dtype=int) + (proba[:, 1] > 0.01)

    judged = run(Eager(), Logistic()).source
    assert judged.candidate.log_loss == judged.champion.log_loss
    assert judged.candidate.f1.high < judged.champion.f1.low


class OfAnotherTable(Logistic):
    def predict_proba(self, frame):
        raise InputError('column "a" holds text in 3 rows (row 2: "Ada Lovelace"). Expected numbers.')


class CannotTakeGaps(Logistic):
    def predict_proba(self, frame):
        return super().predict_proba(frame) + 0 * frame[["a"]].to_numpy()


@pytest.mark.parametrize("champion", [OfAnotherTable(), CannotTakeGaps(), Logistic(classes=("cat", "dog"))])
def test_a_champion_that_cannot_be_scored_stays_until_a_person_decides(champion):
    decision = decide(run(Logistic(), champion), GateSettings())
    assert (decision.promoted, decision.outcome) == (False, "held")
    assert "dagan promote" in decision.reason
    assert "Ada" not in decision.reason
