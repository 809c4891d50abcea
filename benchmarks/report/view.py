"""Stored measurements as series over seeds, and how such a series is written."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import pandas as pd

from benchmarks.cases import data_folder
from benchmarks.records import Key
from benchmarks.scores import Values
from benchmarks.suites import PEERS, SUITES, is_current, keeper

NOT_MEASURED = "not measured"
FEW_SEEDS = {1: "¹", 2: "²"}


class View:
    """Reads records for one table or one verdict, and remembers which it asked for."""

    def __init__(self, values: Mapping[Key, Values]) -> None:
        self.values = values
        self.found: dict[tuple[str, str, str], list[Key]] = {}
        self._keys: defaultdict[tuple[str, str, str], list[Key]] = defaultdict(list)
        for key in values:
            self._keys[key.suite, key.case, key.method].append(key)

    def entries(self, suite: str, case: str, method: str) -> dict[int, Values]:
        """Each seed's record."""
        place = keeper(suite, case, method), case, method
        self.found[place] = sorted(self._keys[place])
        return {key.seed: self.values[key] for key in self.found[place]}

    def only(self, suite: str, case: str, method: str) -> Values:
        """The record of what is measured once; empty if it has not been."""
        return self.entries(suite, case, method).get(0, {})

    def origin(self) -> str:
        """On which machine the records read so far were timed, and which of them are not of the present code."""
        read = {key: self.values[key] for keys in self.found.values() for key in keys}
        stamps = (values["code"] for key, values in read.items() if not is_current(key, values))
        earlier = Counter(stamp if stamp.startswith("release") else "earlier code" for stamp in stamps)
        notes = [
            f"Measured on {code}."
            if count == len(read)
            else f"{count} of {len(read)} measurements were made on {code}."
            for code, count in earlier.items()
        ]
        machines = sorted({values["machine"] for values in read.values() if "machine" in values})
        return " ".join([*notes, *(f"Machine: {machine}." for machine in machines)])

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

    def best_peer(self, suite: str, case: str, metric: str, peers: Sequence[str] = PEERS) -> pd.Series | float:
        """The best of the peers run here; unknown while one of them is."""
        figures = pd.DataFrame({peer: self.get(suite, case, peer, metric) for peer in peers})
        best = "min" if metric == "log_loss" else "max"
        if SUITES[suite].redrawn:
            return figures.agg(best, axis=1, skipna=False)
        return float(figures.mean().agg(best, skipna=False))

    def gap_ratio(
        self, suite: str, cases: Sequence[str], losses: list[pd.Series], peers: Sequence[str] = PEERS
    ) -> pd.Series:
        """Against the peers and the oracle run here. `losses` has a series for each of `cases`."""
        oracles = [self.baseline(suite, case, "oracle", "log_loss") for case in cases]
        return _gap_ratio(losses, [self.best_peer(suite, case, "log_loss", peers) for case in cases], oracles)

    def by_site(self, suite: str, case: str, method: str, *path: str) -> pd.DataFrame:
        """(seeds, sites) log-losses. A record of a single site may hold its scores at the top only."""
        found: dict[int, Any] = self.entries(suite, case, method)
        for name in path:
            found = {seed: values[name] for seed, values in found.items() if name in values}
        sites = {seed: entry.get("targets", {"target": entry}) for seed, entry in found.items()}
        losses = {seed: [site["log_loss"] for site in sites[seed].values()] for seed in sites}
        return pd.DataFrame(losses, dtype=float).T

    def site_gap(self, suite: str, cases: Sequence[str], *path: str) -> pd.Series:
        """1 is the bagged peer, and 0 is having every site's labels. `path` leads into the default method's records."""
        ours, bagged, pooled = (
            mean_of(
                (self.by_site(suite, case, *place) / self.by_site(suite, case, "unadapted").mean()).mean(axis=1)
                for case in cases
            )
            for place in (("dagan", *path), ("bagged",), ("pooled",))
        )
        return (ours - pooled.mean()) / (bagged.mean() - pooled.mean())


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


def worst_case(by_case: Mapping[str, pd.Series]) -> str:
    """The case with the highest mean."""
    return str(pd.Series({case: series.mean() for case, series in by_case.items()}).idxmax())


def number(value: float, form: str = ".2f") -> str:
    return NOT_MEASURED if pd.isna(value) else f"{value:{form}}"


def figure(series: pd.Series, form: str = ".3f") -> str:
    """The mean and the standard deviation over seeds."""
    series = series.dropna()
    if series.empty:
        return NOT_MEASURED
    spread = f" ±{series.std():{form.lstrip('+')}}" if len(series) > 1 else ""
    return f"{series.mean():{form}}{spread}{FEW_SEEDS.get(len(series), '')}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])
