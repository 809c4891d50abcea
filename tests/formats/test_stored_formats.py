"""What any release stored must open, and mean the same. `record.py` makes the archives, from simulated rows."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dagan.expectations.checking import check_batch
from dagan.flows.execution.run_lock import RunInProgress
from dagan.tasks.cache.store import Entry, Store
from dagan.tasks.inbox.state import InboxState
from dagan.tasks.registry.packaging import STORED_MODEL
from dagan.tasks.runtime.serving import Serving
from dagan.tasks.validate.batch_log import BatchLog
from dagan_core import Imputer, stages
from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.profile.drift import Pattern, pattern_changed, summarise_pattern
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.model import Model
from dagan_core.settings import MethodSettings

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


@pytest.fixture(scope="module", params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda archive: archive.stem)
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    shutil.unpack_archive(request.param, folder)
    return folder


@pytest.fixture
def rows(stored):
    return pd.read_csv(stored / "target.csv")


@pytest.fixture
def source(stored):
    return Source.load(stored / "every-kind" / "source")


def test_a_version_predicts_the_same_with_the_installed_code(stored, rows):
    model = Model.load(stored / "version" / STORED_MODEL)
    assert {vote.member.kind for vote in model.votes} == {"network", "trees"}
    pd.testing.assert_frame_equal(model.predict_frame(rows), pd.read_csv(stored / "predictions.csv"), atol=1e-6)


def test_a_version_that_is_stored_again_predicts_the_same(stored, rows, tmp_path):
    Model.load(stored / "version" / STORED_MODEL).save(tmp_path)
    predictions = Model.load(tmp_path).predict_frame(rows)
    pd.testing.assert_frame_equal(predictions, pd.read_csv(stored / "predictions.csv"), atol=1e-6)


def test_a_version_predicts_the_same_with_the_code_that_it_carries(stored, rows):
    from mlflow.pyfunc import load_model

    predictions = load_model(str(stored / "version")).predict(rows)
    pd.testing.assert_frame_equal(predictions, pd.read_csv(stored / "predictions.csv"), atol=1e-6)


@pytest.mark.parametrize("member", ["mixture", "trees", "network"])
def test_an_imputer_fills_the_same(stored, rows, member):
    filled = Imputer.load(stored / "imputers" / member).transform(rows)
    pd.testing.assert_frame_equal(filled[["dose", "ward"]], pd.read_csv(stored / "imputers" / f"{member}.csv"))


def test_a_source_and_a_target_hold_their_tables(stored, source, rows):
    table, target = pd.read_csv(stored / "source.csv"), Target.load(stored / "every-kind" / "target")
    assert [column.kind for column in source.schema.columns] == ["number"] * 2 + ["category", "boolean", "date", "text"]
    assert np.array(source.schema.label.classes)[source.labels].tolist() == table.outcome.tolist()
    for opened, original in ((source, table), (target, rows)):
        np.testing.assert_array_equal(opened.values[:, :2], original[["level", "dose"]])
        pd.testing.assert_frame_equal(opened.rows, source.schema.coerce(original))


@pytest.mark.parametrize("kind", ["mixtures", "network", "paper", "every-kind"])
def test_generators_give_gaps_and_values_like_those_they_gave(stored, kind):
    """They draw at random, so rates and means are compared."""
    source, target = Source.load(stored / kind / "source"), Target.load(stored / kind / "target")
    generators, before = (
        stages.load_generators(stored / kind / "generators"),
        Augmented.load(stored / kind / "augmented"),
    )
    now = stages.augment(generators, source, target, MethodSettings(effort="fast"))
    np.testing.assert_allclose(np.isnan(now.values).mean((0, 1)), np.isnan(before.values).mean((0, 1)), atol=0.08)
    own = source.values[before.origins]
    kept = ~np.isnan(before.values) & ~np.isnan(own)
    np.testing.assert_allclose(before.values[kept], np.broadcast_to(own, kept.shape)[kept], rtol=1e-5)
    column = np.isnan(own).any(0).argmax()
    for label in (0, 1):
        lacking = np.isnan(own[:, column]) & (source.labels[before.origins] == label)
        invented_now, invented_before = (np.nanmean(each.values[:, lacking, column]) for each in (now, before))
        assert invented_now == pytest.approx(invented_before, abs=0.3 * np.nanstd(own[:, column]))


def test_a_suite_decides_as_it_did(stored, source, rows):
    suite = json.loads((stored / "suite.json").read_text())
    assert check_batch(rows, source.schema, suite).verdict.accepted
    assert '"dose"' in check_batch(rows.assign(dose=1000 * rows.dose), source.schema, suite).verdict.cause


def test_the_homes_records_say_what_they_said(stored, source, rows):
    records = stored / "records"
    batches = [(b.file, b.accepted, b.rows, b.cause, b.seen) for b in BatchLog.read(records).batches]
    assert batches == [("1.csv", True, len(rows), "", NOON), ("2.csv", False, 0, "it has no rows.", NOON)]
    assert RunInProgress.read(records).flow_run.int == 7
    assert Serving.read(records).mlflow_url == "http://127.0.0.1:5000"

    inbox = InboxState.read(records)
    assert (inbox.failures, inbox.retry_at, inbox.targets["site"].trained) == (2, NOON, ["one"])
    trained_on = Pattern.model_validate(inbox.targets["site"].pattern)
    assert not pattern_changed(trained_on, summarise_pattern(source.schema.coerce(rows))).changed
    assert pattern_changed(trained_on, summarise_pattern(source.rows)).changed


def test_a_cache_entry_is_intact(stored, rows):
    store = Store(str(stored / "cache"))
    assert store.check("join-batches", "key")
    assert Entry(store.locate("join-batches", "key"), "").load(Target.load).rows.level.tolist() == rows.level.tolist()


def test_a_format_from_a_later_release_is_refused(stored, tmp_path):
    manifest = json.loads((stored / "version" / STORED_MODEL / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(manifest | {"format_version": 1000}))
    with pytest.raises(InputError, match="Upgrade DAGAN"):
        Model.load(tmp_path)
