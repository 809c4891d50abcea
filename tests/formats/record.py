"""Store one of everything that DAGAN stores, from simulated rows, with the values that it must give when opened.

    python tests/formats/record.py NAME

writes NAME.zip beside this file. Add an archive when a format changes, and never remake a released one: it stands for
what users have on their disks. A user's own estimator is left out, since its pickle belongs to its own library.
"""

import json
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from dagan.expectations.suite import derive_suite
from dagan.flows.execution.run_lock import RunInProgress
from dagan.tasks.cache.store import Store
from dagan.tasks.inbox.state import InboxState, WatchedTarget
from dagan.tasks.registry.packaging import packaged_classifier
from dagan.tasks.runtime.serving import Serving
from dagan.tasks.validate.batch_log import BatchLog, BatchRecord
from dagan_core import Imputer, stages
from dagan_core.data.datasets import Source, Target
from dagan_core.profile.drift import summarise_pattern
from dagan_core.settings import MethodSettings
from dagan_core.tables import TableSettings, infer_schema

ROWS, FAST = 300, MethodSettings(effort="fast")
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def simulate(seed, **gaps):
    """A column of each kind, with the share of gaps that is given under its name."""
    random = np.random.default_rng(seed)
    hidden = random.normal(size=ROWS)
    level, dose, sign, tone = hidden + random.normal(0, [[0.3], [0.3], [0.7], [1]], (4, ROWS))
    words = ["rested", "walked", "slept", "ate", "read", "talked", "today", "again", "early", "late"]
    table = {
        "level": level.round(2),
        "dose": (50 + 10 * dose).round(),
        "ward": np.array(["east", "north", "west"])[np.digitize(sign, [-0.5, 0.5])],
        "urgent": sign > 1,
        "seen": (pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(365, size=ROWS), "D")).astype(str),
        "note": [" ".join([*random.choice(words, 6), "poorly" if each > 0 else "fine"]) for each in tone],
        "outcome": np.where(3 * hidden + random.logistic(size=ROWS) > 0, "ill", "well"),
    }
    frame = pd.DataFrame(table)
    return frame.assign(**{name: frame[name].mask(random.random(ROWS) < share) for name, share in gaps.items()})


def record_adaptation(folder, labelled, unlabelled, settings):
    source = Source.prepare(labelled, infer_schema(labelled, "outcome", TableSettings()))
    target = Target.prepare(source.encoding, unlabelled)
    generators = stages.train_generators(source, target, settings)
    augmented = stages.augment(generators, source, target, settings)
    for name, thing in {"source": source, "target": target, "generators": generators, "augmented": augmented}.items():
        thing.save(folder / name)
    return source, {"site": target}, {"site": generators}, {"site": augmented}


def record_home(folder, target):
    batch = {"target": "site", "stamp": "s", "rules": "r", "labelled_rows": 0, "seen": NOON}
    batches = [
        BatchRecord(file="1.csv", content="one", accepted=True, cause="", rows=ROWS, **batch),
        BatchRecord(file="2.csv", content="two", accepted=False, cause="it has no rows.", rows=0, **batch),
    ]
    pattern = summarise_pattern(target.rows).model_dump(mode="json")
    site = WatchedTarget(examined=["one"], trained=["one"], pattern=pattern, last_arrival=NOON)
    BatchLog(model="outcome", batches=batches).write(folder)
    InboxState(targets={"site": site}, failed="listing", failures=2, retry_at=NOON).write(folder)
    RunInProgress(flow_run="00000000-0000-0000-0000-000000000007").write(folder)
    Serving(prefect_url="http://127.0.0.1:4200", mlflow_url="http://127.0.0.1:5000").write(folder)


def record(folder):
    labelled, unlabelled = simulate(0, level=0.3, ward=0.4), simulate(1, dose=0.5, ward=0.1).drop(columns="outcome")
    unlabelled["dagan_target"] = np.where(unlabelled.index % 2, "site", None)
    labelled.to_csv(folder / "source.csv", index=False)
    unlabelled.to_csv(folder / "target.csv", index=False)
    for name, columns, settings in [
        ("mixtures", ["level", "dose", "outcome"], FAST),
        ("network", ["ward", "urgent", "outcome"], FAST),
        ("paper", ["level", "dose", "ward", "outcome"], MethodSettings(method="paper", effort="fast")),
    ]:
        record_adaptation(folder / name, labelled[columns], unlabelled, settings)

    source, targets, generators, augmented = record_adaptation(folder / "every-kind", labelled, unlabelled, FAST)
    told = {"site": Target.prepare(source.encoding, unlabelled.assign(outcome=simulate(1).outcome))}
    unadapted, base_rates = stages.fit_unadapted(source, FAST), {"site": {"ill": 0.4}}
    model = stages.retrain(source, told, generators, augmented, unadapted, FAST, base_rates=base_rates).model
    with packaged_classifier(model, [], None) as packaged:
        shutil.copytree(packaged, folder / "version", ignore=shutil.ignore_patterns("__pycache__"))
    model.predict_frame(unlabelled).to_csv(folder / "predictions.csv", index=False)
    (folder / "suite.json").write_text(json.dumps(derive_suite(source.rows, source.schema)))

    for member in ("mixture", "trees", "network"):
        imputer = Imputer(["dose", "ward"], models=[member], effort="fast").fit(labelled.drop(columns="outcome"))
        for kept in imputer.ensemble_.members.values():
            # One fold's network shows the format, and five would double the archive.
            del getattr(kept, "states", [])[1:]
        imputer.save(folder / "imputers" / member)
        imputer.transform(unlabelled)[["dose", "ward"]].to_csv(folder / "imputers" / f"{member}.csv", index=False)

    record_home(folder / "records", targets["site"])
    Store(str(folder / "cache")).write("join-batches", "key", targets["site"].save)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        record(Path(scratch))
        shutil.make_archive(str(Path(__file__).with_name(sys.argv[1])), "zip", scratch)
