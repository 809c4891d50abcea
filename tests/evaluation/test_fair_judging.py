"""No model is judged on rows, or people, that it was trained on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from dagan_core.data.datasets import Source
from dagan_core.data.split_rule import SplitRule
from dagan_core.evaluation.provenance import History, Provenance
from dagan_core.tables.inference import infer_schema
from dagan_core.tables.settings import TableSettings

CHANGES = {
    "a column added": (lambda rows: rows.assign(extra=np.random.default_rng(0).normal(size=len(rows))), {}),
    "a column ignored": (lambda rows: rows, {"ignore": ["d"]}),
    "a column retyped": (lambda rows: rows, {"types": {"grade": "category"}}),
    "a column with a capital": (lambda rows: rows.rename(columns={"b": "B"}), {}),
    "a new marker of gaps": (lambda rows: rows, {"missing": ["3"]}),
}


def unlabelled(rows):
    return rows.drop(columns="y")


def visits(people, seed):
    """Five rows for each person, and a label that nothing predicts."""
    rng = np.random.default_rng(seed)
    own = pd.DataFrame(rng.normal(size=(people, 6)), columns=list("abcdef"))
    rows = own.loc[own.index.repeat(5)] + 0.02 * rng.normal(size=(5 * people, 6))
    labels = np.repeat(rng.choice(["ill", "well"], people), 5)
    return rows.assign(patient_nbr=10_000 * seed + rows.index, y=labels).reset_index(drop=True)


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_schema_keeps_the_champions_holdout(run, table, clinic, champion, change):
    changed, settings = CHANGES[change]
    candidate = run(changed(table), {"clinic": unlabelled(clinic)}, champion, **settings)
    assert (candidate.source.parts.holdout == champion.source.parts.holdout).all()
    assert candidate.decision.outcome == "better"
    # The rule is handed on, and stays the same.
    inherited = SplitRule.from_dict(candidate.provenance.rule)
    assert Source.prepare(changed(table), candidate.source.schema, inherited=inherited).rule == candidate.source.rule


def test_a_version_without_a_provenance_has_the_rule_of_its_schema(table, champion, tmp_path):
    champion.model.save(tmp_path)
    provenance = Provenance.load(tmp_path)
    frame = table.assign(extra=table.a.round())
    source = Source.prepare(frame, infer_schema(frame, "y"), inherited=SplitRule.from_dict(provenance.rule))
    assert (source.parts.holdout == champion.source.parts.holdout).all()
    assert (History.of(provenance, source, lambda: frame).learnt == champion.source.parts.learnt).all()


def test_an_inherited_rule_drops_the_names_that_an_old_schema_listed(table):
    frame = table.assign(ward=np.where(table.index < 2, "Ada Lovelace", table.ward))
    schema = infer_schema(frame, "y")
    listing = [replace(c, levels=(*c.levels, "Ada Lovelace")) if c.name == "ward" else c for c in schema.columns]
    old = replace(schema, columns=tuple(listing))
    source = Source.prepare(frame, schema, inherited=SplitRule.of(old))
    assert "Ada" not in str(source.rule)
    assert (source.parts.holdout == Source.prepare(frame, old).parts.holdout).all()


def test_a_champion_whose_holdout_is_lost_is_judged_on_labels_or_by_a_person(run, table, clinic, champion):
    without = run(table.drop(columns="d"), {"clinic": unlabelled(clinic)}, champion)
    assert (without.decision.outcome, without.evaluation.source.champion) == ("held", None)
    labelled = run(table.drop(columns="d"), {"clinic": clinic[:300]}, champion)
    assert (labelled.decision.outcome, labelled.evaluation.targets["clinic"].judged.rows) == ("better", 300)


def test_a_targets_labels_that_trained_the_champion_never_judge_it(run, table, clinic):
    first = run(table, {"clinic": clinic})
    first.provenance.trained_on = None  # as in a version of the first release, which trained on half of them
    second = run(table.assign(extra=table.b.round()), {"clinic": clinic}, first)
    assert 100 < second.evaluation.targets["clinic"].measured.rows <= first.targets["clinic"].parts.holdout.sum()


def test_a_champion_is_charged_only_for_the_labels_that_it_has_seen(run, table, clinic):
    first = run(table, {"clinic": clinic[:300]})
    tables = (first.source.schema.coerce(clinic[start:end]) for start, end in ((0, 300), (150, 600), (300, 600)))
    shares = [first.provenance.share_still_among("clinic", rows, first.source.schema) for rows in tables]
    assert shares == pytest.approx([1, 0.5, 0], abs=0.15)


def test_people_stay_together_and_the_bootstrap_draws_them(run):
    found = run(visits(400, 1), {"clinic": unlabelled(visits(100, 2))}, leaves=63)
    target = found.evaluation.targets["clinic"]
    assert target.estimate.rows == found.source.parts.holdout.sum() / 5
    assert target.estimated_auc_interval[0] < 0.5 < target.estimated_auc_interval[1]


def test_without_a_key_repeat_visits_make_the_estimate_untrusted(run):
    source, site = (visits(400, seed).drop(columns="patient_nbr") for seed in (1, 2))
    target = run(source, {"clinic": unlabelled(site)}, leaves=63).evaluation.targets["clinic"]
    assert target.estimate.candidate.auc.value > 0.9
    assert "nearer to each other" in target.doubts[0]
    assert target.estimated_auc_interval[0] <= 0.5
    # The site's labels are sound, though such a model cannot predict them.
    labelled = run(source, {"clinic": site[:300]}, leaves=63).evaluation.targets["clinic"]
    assert (labelled.label_faults, labelled.trusted) == ([], False)


def test_a_champion_that_split_people_apart_is_not_judged_on_them(run):
    source, site = visits(400, 1), {"clinic": unlabelled(visits(100, 2))}
    first = run(source.drop(columns="patient_nbr"), site, leaves=63)
    assert run(source, site, first, leaves=63).decision.outcome == "held"


def test_a_source_three_times_over_gives_the_same_decision(run, table, clinic, champion):
    once, thrice = (run(pd.concat([table] * n), {"clinic": unlabelled(clinic)}, champion) for n in (1, 3))
    assert (thrice.decision, thrice.evaluation) == (once.decision, once.evaluation)


def test_a_labelled_batch_that_is_also_in_the_source_counts_once(run, table, clinic):
    first = run(table, {"clinic": clinic})
    second = run(pd.concat([table, clinic[:500]]), {"clinic": clinic}, first)
    assert np.flatnonzero(second.targets["clinic"].labelled).tolist() == list(range(500, 600))
    # Those rows may have trained the champion, so they do not judge in the source either.
    assert second.evaluation.source.rows == first.evaluation.source.rows


def test_a_later_cutoff_judges_both_on_the_latest_rows(patients):
    frame = patients(2000, 3).assign(day=np.arange(2000) // 10)
    earlier, settings = frame[:1900], TableSettings(time="day")
    rule = Source.prepare(earlier, infer_schema(earlier, "y", settings)).rule
    source = Source.prepare(frame, infer_schema(frame, "y", settings), inherited=SplitRule.from_dict(rule))
    learnt = History.of(Provenance(rule=rule), source, lambda: frame).learnt
    assert frame.day[learnt].max() == 161
    assert frame.day[source.parts.holdout].min() == 170
