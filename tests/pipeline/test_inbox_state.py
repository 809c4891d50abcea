from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from dagan.tasks.inbox.state import InboxState, WatchedTarget
from dagan.tasks.validate.batch_log import BatchRecord
from dagan_core.profile.drift import summarise_pattern


class Site:
    """A target that is sent batches with one column's missing rate of our choosing."""

    def __init__(self):
        self.target, self.batches, self.tables, self.rng = WatchedTarget(), [], {}, np.random.default_rng(0)
        self.rows_read = 0

    def send(self, rate, rows=1000, labelled_rows=0):
        content = str(len(self.tables))
        table = pd.DataFrame(self.rng.normal(size=(rows, 3)), columns=list("abc"))
        self.tables[content] = table.assign(a=table.a.mask(self.rng.random(rows) < rate))
        facts = {"content": content, "rows": rows, "labelled_rows": labelled_rows, "only_labels": not rows}
        self.batches.append(BatchRecord(target="", file=content, stamp="", rules="", accepted=True, cause="", **facts))
        return self.examine()

    def remove(self, content, after_a_doubt=False):
        self.batches = [batch for batch in self.batches if batch.content != content]
        return self.examine(after_a_doubt)

    def examine(self, after_a_doubt=False):
        def pattern_of(batches):
            self.rows_read += sum(batch.rows for batch in batches)
            return summarise_pattern(pd.concat(self.tables[batch.content] for batch in batches))

        self.target.examine(self.batches, pattern_of, after_a_doubt)
        return self.target.due

    def chosen(self, rows=20_000, afresh=False):
        return [batch.content for batch in self.target.choose(self.batches, rows, afresh)[0]]

    def chosen_for_labels(self):
        return [batch.content for batch in self.target.choose(self.batches, 20_000, False)[1]]

    def train(self):
        self.target.note_training([batch for part in self.target.choose(self.batches, 20_000, False) for batch in part])


def trained_site():
    site = Site()
    assert site.send(0.2) == "it is a new target"
    site.train()
    return site


def test_more_of_the_same_is_not_due_and_leaves_the_trained_batches_chosen():
    site = trained_site()
    assert [site.send(0.2) for _ in range(5)] == [""] * 5
    assert site.chosen() == ["0"]
    assert site.chosen(rows=2500, afresh=True) == ["3", "4", "5"]


def test_a_shift_drops_the_batches_before_it():
    site = trained_site()
    site.send(0.2)
    assert '"a" is missing' in site.send(0.6)
    site.send(0.6)
    assert site.chosen() == ["2", "3"]


def test_labels_make_a_target_due_and_drop_nothing():
    site = trained_site()
    assert site.send(0.2, labelled_rows=50) == "labels arrived"
    assert site.chosen() == ["0", "1"]


def test_a_trickle_of_tiny_batches_cannot_hide_a_shift():
    site = trained_site()
    assert any(site.send(0.4, rows=5) for _ in range(60))
    assert len(site.chosen()) > 1
    assert "0" not in site.chosen()


def test_a_stray_file_of_five_rows_drops_nothing():
    site = trained_site()
    assert site.send(1.0, rows=5) == ""
    assert site.chosen(afresh=True) == ["0", "1"]
    assert site.send(0.2) == ""


def test_a_shift_keeps_earlier_labels_and_removing_its_batch_brings_the_rest_back():
    site = trained_site()
    site.send(0.2, labelled_rows=300)
    site.send(0.9, rows=200)
    assert (site.chosen(), site.chosen_for_labels()) == (["2"], ["1"])
    site.train()
    assert "is gone" in site.remove("2")
    assert (site.chosen(), site.chosen_for_labels()) == (["0", "1"], [])


@pytest.mark.parametrize(("labels", "doubted", "due"), [(0, False, False), (50, False, True), (0, True, True)])
def test_removing_a_trained_batch_is_a_cause_if_it_had_labels_or_the_version_was_doubted(labels, doubted, due):
    site = Site()
    site.send(0.2, labelled_rows=labels)
    site.send(0.2)
    site.train()
    assert bool(site.remove("0", doubted)) == due


def test_late_labels_bring_in_every_batch_that_they_may_belong_to():
    site = trained_site()
    site.send(0.9)
    site.train()
    assert site.send(0, rows=0, labelled_rows=40) == "labels arrived"
    assert (site.chosen(), site.chosen_for_labels()) == (["1"], ["0", "2"])


def test_a_batch_costs_no_more_for_coming_after_many():
    site, read = trained_site(), []
    for _ in range(3):
        site.rows_read = 0
        assert not any(site.send(0.2, rows=50) for _ in range(40))
        read.append(site.rows_read)
    assert read[2] == read[1] <= 11 * 40 * 50


def test_a_file_sent_twice_counts_once():
    site = trained_site()
    site.batches.append(site.batches[0].model_copy(update={"file": "copy"}))
    assert site.chosen(afresh=True) == ["0"]


def test_the_pause_after_failures_grows_to_an_hour_and_new_input_ends_it():
    state, pauses = InboxState(), []
    for _ in range(9):
        state.note_failure("listing")
        pauses.append(round((state.retry_at - datetime.now(UTC)) / timedelta(seconds=30)))
    assert pauses == [1, 2, 4, 8, 16, 32, 64, 120, 120]
    assert state.is_pausing("listing")
    assert not state.is_pausing("another listing")
