import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from fsspec.implementations.local import LocalFileSystem

from dagan.flows.watch import watch_inbox
from dagan.tasks.inbox import scan as listing
from dagan.tasks.inbox.state import InboxState
from dagan.tasks.registry import promotion
from dagan.tasks.registry.lineage import Ancestry
from dagan.tasks.runtime import progress
from dagan.tasks.status import status_of
from dagan_core.synthetic.simulation import simulate_hospitals


class Inbox:
    def __init__(self, folder, files, name):
        self.folder, self.files, self.name = folder, files, name
        self.folder.mkdir()

    def drop(self, path, table):
        (self.folder / path).parent.mkdir(exist_ok=True)
        table.to_csv(self.folder / path, index=False)

    def settings(self, **changes):
        return self.files.settings(
            self.name, {}, **{"inbox": str(self.folder), "watch": {"settle_seconds": 0}} | changes
        )

    def check(self, during=lambda step: None, **changes):
        """How the check ended. `steps` are then the stages that it did not find in the cache."""
        self.steps = set()

        def listen(step, share):
            if step not in self.steps:
                self.steps.add(step)
                during(step)

        with progress.listening(listen):
            flow = watch_inbox.with_options(retries=0)
            return flow(self.settings(**changes), return_state=True).name

    @property
    def trained(self):
        return {step.partition(": ")[2] for step in self.steps if step.startswith("Train generators")}


@pytest.fixture
def inbox(home, files, first_run, name, tmp_path, hospitals):
    inbox = Inbox(tmp_path / "inbox", files, name)
    inbox.drop("rural/1.csv", hospitals.targets["rural_clinic"])
    return inbox


@pytest.mark.slow
def test_the_life_of_an_inbox_with_four_sites(home, inbox, registry, hospitals, events, eventually):
    later = simulate_hospitals(400, seed=1).targets
    inbox.drop("walk-in/1.csv", hospitals.targets["walk_in_clinic"])
    inbox.drop("specialist/1.csv", hospitals.targets["specialist_clinic"])
    inbox.drop("twin/1.csv", hospitals.targets["rural_clinic"])
    assert (inbox.check(), registry.get_alias("champion")) == ("Retrained", 1)
    assert (inbox.check(), inbox.steps) == ("Idle", set())

    inbox.drop("rural/2.csv", later["rural_clinic"])
    inbox.drop("specialist/bad.csv", later["specialist_clinic"].assign(age="forty"))
    (inbox.folder / "rural" / "3.csv.part").write_text("age\n")
    before = {path: path.read_bytes() for path in inbox.folder.rglob("*.*")}
    assert inbox.check() == "Checked"
    assert inbox.steps == {"Validate: rural/2.csv", "Validate: specialist/bad.csv"}
    assert [Path(batch.file).name for batch in status_of(home, inbox.name).rejected] == ["bad.csv"]
    assert eventually(lambda: events("batch.rejected"))[0]["target"] == "specialist"
    assert before == {path: path.read_bytes() for path in inbox.folder.rglob("*.*")}

    inbox.drop("twin/2.csv", later["specialist_clinic"])
    assert (inbox.check(), inbox.trained, len(registry.versions())) == ("Retrained", {"twin"}, 2)
    twin = InboxState.read(home.records(inbox.name)).targets["twin"]
    assert twin.trained == twin.examined[1:]
    # Promoted or not, the new pattern has been trained on.
    inbox.drop("twin/3.csv", hospitals.targets["specialist_clinic"])
    assert inbox.check() == "Checked"


def test_a_change_of_settings_retrains_but_a_touched_source_does_not(inbox, registry, files, tmp_path):
    source = shutil.copy(files["source"], tmp_path)
    inbox.check(source=source)
    Path(source).touch()
    assert inbox.check(source=source) == "Idle"
    assert inbox.check(source=source, training={"effort": "fast", "objective": "gdro"}) == "Retrained"
    assert (len(registry.versions()), inbox.trained) == (2, set())


def test_a_batch_that_arrives_during_a_run_is_not_missed(home, inbox, hospitals):
    def arrive(step):
        if step == "Register":
            inbox.drop("rural/late.csv", hospitals.targets["rural_clinic"].head(390))

    assert inbox.check(during=arrive) == "Retrained"
    assert status_of(home, inbox.name).targets["rural"].batches == 2


def test_a_failed_check_is_tried_again_after_a_pause(home, inbox, registry, events, eventually):
    def fail(step):
        if step == "Register":
            raise OSError("the disk went away")

    assert inbox.check(during=fail) == "Failed"
    assert "the disk went away" in eventually(lambda: events("run.failed"))[0]["cause"]
    assert (inbox.check(), registry.versions()) == ("Idle", [])

    state = InboxState.read(home.records(inbox.name))
    state.retry_at = datetime.now(UTC)
    state.write(home.records(inbox.name))
    assert (inbox.check(), registry.get_alias("champion")) == ("Retrained", 1)
    assert status_of(home, inbox.name).retry_at is None


def test_a_batch_is_not_read_until_it_is_whole(home, inbox, hospitals, monkeypatch):
    monkeypatch.setattr(listing, "_PATIENCE_SECONDS", 0)
    lines = hospitals.targets["rural_clinic"].head(380).to_csv(index=False).splitlines(keepends=True)
    with (inbox.folder / "rural" / "2.csv").open("w") as file:
        file.writelines(lines[:200])
        file.flush()
        inbox.check()
        assert status_of(home, inbox.name).targets["rural"].rows == 400
        file.writelines(lines[200:])
    inbox.check()
    assert status_of(home, inbox.name).targets["rural"].rows == 780


def test_a_batch_that_may_not_be_read_blocks_nothing(home, inbox, hospitals, monkeypatch):
    monkeypatch.setattr(listing, "_PATIENCE_SECONDS", 0)
    inbox.drop("rural/locked.csv", hospitals.targets["rural_clinic"].head(100))
    opening = LocalFileSystem._open

    # File modes would not stop a test that runs as root.
    def refusing(system, path, *arguments, **options):
        if path.endswith("locked.csv"):
            raise PermissionError(13, "Permission denied")
        return opening(system, path, *arguments, **options)

    monkeypatch.setattr(LocalFileSystem, "_open", refusing)
    assert inbox.check() == "Retrained"
    assert "Permission denied" in status_of(home, inbox.name).rejected[0].cause


def test_a_silent_site_is_announced_once(home, inbox, events, eventually):
    for _ in range(3):
        inbox.check(watch={"settle_seconds": 0, "silent_after_hours": 1e-9})
    assert [event["target"] for event in eventually(lambda: events("target.silent"))] == ["rural"]
    assert status_of(home, inbox.name).targets["rural"].silent


def test_retraining_on_demand_takes_the_inbox_and_leaves_the_check_nothing_to_do(inbox, retrain, registry, hospitals):
    assert list(retrain(inbox.settings()).targets) == ["rural"]
    assert (inbox.check(), len(registry.versions())) == ("Idle", 1)

    retrain(inbox.settings(gate={"max_target_loss": 0.1}))
    inbox.drop("rural/2.csv", hospitals.targets["rural_clinic"].head(390))
    assert inbox.check() == "Checked"


def test_a_file_at_the_top_of_the_inbox_is_named(home, inbox, hospitals, events, eventually):
    inbox.drop("lost.csv", hospitals.targets["rural_clinic"])
    inbox.check()
    (rejected,) = status_of(home, inbox.name).rejected
    assert (Path(rejected.file).name, "top of the inbox" in rejected.cause) == ("lost.csv", True)
    assert eventually(lambda: events("batch.rejected"))[0]["file"] == rejected.file


@pytest.mark.slow
def test_what_led_to_a_withdrawn_version_stays_out_until_a_person_accepts_it(home, inbox, registry, hospitals):
    def left_out():
        return [Path(batch.file).name for batch in status_of(home, inbox.name).rejected]

    labelled = hospitals.tests["rural_clinic"]
    inbox.check()
    inbox.drop("rural/poisoned.csv", labelled)
    inbox.check()
    if registry.get_alias("champion") != 2:
        promotion.promote(registry, 2)
    promotion.roll_back(registry)
    (poisoned,) = Ancestry(home, inbox.name).suspect_batches()

    inbox.drop("rural/more.csv", simulate_hospitals(10, seed=5).targets["rural_clinic"])
    inbox.check()
    assert (registry.get_alias("champion") != 2, left_out()) == (True, ["poisoned.csv"])
    assert InboxState.read(home.records(inbox.name)).targets["rural"].trained_labels == 0

    promotion.promote(registry, 2)
    assert Ancestry(home, inbox.name).suspect_batches().keys().isdisjoint([poisoned])
