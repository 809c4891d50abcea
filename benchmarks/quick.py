"""The quick mode: one seed of the default method on the development cases, beside the peers that take seconds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.cases import SITES, STORED_FLIGHTS, VARIETY
from benchmarks.records import RESULTS, SCRATCH, Key, Records
from benchmarks.report.overview import Group, overview
from benchmarks.report.view import View
from benchmarks.suites import LIGHTGBM_PEERS, PEERS, SUITES, is_current, plan
from dagan_core.scoring.errors import InputError

# `VARIETY` has three mechanisms for each table. This takes one for each, in turn.
_EACH_TABLE = [VARIETY[3 * table + table % 3] for table in range(len(VARIETY) // 3)]
GROUPS = [
    Group("tuned on", "shift", ("adult-mnar-50", "eye-mar-50", "magic-mnar-50"), PEERS),
    Group("variety", "variety", (*_EACH_TABLE, STORED_FLIGHTS), LIGHTGBM_PEERS),
    Group("real sites", "sites", SITES, LIGHTGBM_PEERS),
]
METHODS = ("dagan", *LIGHTGBM_PEERS, "oracle", "pooled")


def keys(seeds: Sequence[int]) -> list[Key]:
    wanted = [key for group in GROUPS for key in plan([group.suite], seeds) if key.case in group.cases]
    # The slow ones first, so that no core is left waiting for the last.
    return sorted((key for key in reversed(wanted) if key.method in METHODS), key=lambda key: key.method != "dagan")


def records(folder: Path | None) -> Records:
    """The quick mode's own records, over the published ones of the peers."""
    if folder and folder.resolve() == RESULTS:
        raise InputError("--quick keeps its records apart from the published ones; give --results another folder")
    own, published = Records(folder or SCRATCH / "quick"), Records(RESULTS).values
    own.values = {key: published[key] for key in published if key.method in SUITES[key.suite].peer_code} | own.values
    return own


def report(stored: Records, chosen: Sequence[Key]) -> str:
    """An earlier engine's record is left out, so that a failed measurement cannot pass for a result."""
    seeds, cases = {key.seed for key in chosen}, {key.case for key in chosen}
    shown = {
        key: values
        for key, values in stored.values.items()
        if key.method not in METHODS or (key.seed in seeds and is_current(key, values))
    }
    groups = [replace(group, cases=[case for case in group.cases if case in cases]) for group in GROUPS]
    return overview(View(shown), [group for group in groups if group.cases])
