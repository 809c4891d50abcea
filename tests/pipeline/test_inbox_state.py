from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from dagan.tasks.inbox.state import InboxState, WatchedTarget
from dagan.tasks.validate.batch_log import BatchRecord
from dagan_core.profile.drift import summarise_pattern


class Site:
    """A target that is sent batches with one column's missing rate of our choosing."""

    def __init__(self):
        self.target, self.batches, self.tables, self.rng = WatchedTarget(), [], {}, np.random.default_rng(0)

    def send(self, rate, rows=1000, labelled_rows=0):
        content = str(len(self.batches))
        table = pd.DataFrame(self.rng.normal(size=(rows, 3)), columns=list("abc"))
        self.tables[content] = table.assign(a=table.a.mask(self.rng.random(rows) < rate))
        facts = {"content": content, "rows": rows, "labelled_rows": labelled_rows}
        self.batches.append(BatchRecord(target="", file=content, stamp="", rules="", accepted=True, cause="", **facts))
        self.target.examine(
            self.batches, lambda some: summarise_pattern(pd.concat(self.tables[b.content] for b in some))
        )
        return self.target.due

    def chosen(self, rows=20_000, afresh=False):
        return [batch.content for batch in self.target.choose(self.batches, rows, afresh)]

    def train(self):
        self.target.trained, self.target.due = self.chosen(), ""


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
