"""Stored measurements as series over seeds, and how such a series is written."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import pandas as pd

from benchmarks.cases import data_folder
from benchmarks.records import Key, Records
from benchmarks.suites import PEERS, SUITES, keeper

NOT_MEASURED = "not measured"
FEW_SEEDS = {1: "¹", 2: "²"}


class View:
    """Reads records for one table or one verdict, and remembers which were lacking or stale."""

    def __init__(self, records: Records) -> None:
        self.records = records
        self.found: dict[tuple[str, str, str], bool] = {}
        self.stale: set[Key] = set()
        self._keys: defaultdict[tuple[str, str, str], list[Key]] = defaultdict(list)
        for key in records.values:
            self._keys[key.suite, key.case, key.method].append(key)

    def entries(self, suite: str, case: str, method: str) -> dict[int, dict[str, Any]]:
        """Each seed's record."""
        keys = self._keys[keeper(suite, case, method), case, method]
        self.found[suite, case, method] = bool(keys)
        self.stale.update(filter(self.records.is_stale, keys))
        return {key.seed: self.records.values[key] for key in sorted(keys)}

    def get(self, suite: str, case: str, method: str, *path: str) -> pd.Series:
        """The figure at `path` in each seed's record."""
        found: dict[int, Any] = self.entries(suite, case, method)
        for name in path:
            found = {seed: values[name] for seed, values in found.items() if name in values}
        return pd.Series(found, dtype=float)

    def baseline(self, suite: str, case: str, method: str, metric: str) -> pd.Series | float:
        """A peer's figure to set against each seed: that seed's own if it drew the case, or else the peer's mean."""
        series = self.get(suite, case, method, metric)
        return series if SUITES[suite].redrawn else series.mean()

    def best_peer(self, suite: str, case: str, metric: str) -> pd.Series | float:
        """The best of all five peers run here; unknown while one of them is."""
        peers = pd.DataFrame({peer: self.get(suite, case, peer, metric) for peer in PEERS})
        best = "min" if metric == "log_loss" else "max"
        if SUITES[suite].redrawn:
            return peers.agg(best, axis=1, skipna=False)
        return float(peers.mean().agg(best, skipna=False))

    def gap_ratio(self, suite: str, cases: Sequence[str], losses: list[pd.Series]) -> pd.Series:
        """Against the peers and the oracle run here. `losses` has a series for each of `cases`."""
        oracles = [self.baseline(suite, case, "oracle", "log_loss") for case in cases]
        return _gap_ratio(losses, [self.best_peer(suite, case, "log_loss") for case in cases], oracles)


@cache
def reference(metric: str) -> pd.DataFrame:
    """The data folder's own figures for four peers and the oracle: a row for each case, a column for each method."""
    return pd.read_csv(data_folder() / "shift" / "reference.csv").pivot(index="case", columns="method", values=metric)


def reference_gap_ratio(cases: Sequence[str], losses: list[pd.Series]) -> pd.Series:
    table = reference("log_loss").loc[list(cases)]
    return _gap_ratio(losses, list(table.drop(columns="oracle").min(axis=1)), list(table["oracle"]))


def _gap_ratio(losses: list[Any], peers: list[Any], oracles: list[Any]) -> pd.Series:
    def excess(figures: list[Any]) -> Any:
        return sum(figure / oracle - 1 for figure, oracle in zip(figures, oracles, strict=True))

    return (excess(losses) / excess(peers)).dropna()


def mean_of(series: Iterable[pd.Series]) -> pd.Series:
    """The mean for each seed that all of `series` have."""
    return pd.concat(series, axis=1).mean(axis=1, skipna=False).dropna()


def figure(series: pd.Series, form: str = ".3f") -> str:
    """The mean and the standard deviation over seeds."""
    series = series.dropna()
    if series.empty:
        return NOT_MEASURED
    spread = f" ±{series.std():{form.lstrip('+')}}" if len(series) > 1 else ""
    return f"{series.mean():{form}}{spread}{FEW_SEEDS.get(len(series), '')}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])
