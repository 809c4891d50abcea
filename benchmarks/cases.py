"""The tables that are measured, split so that no method can read what scores it."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast, get_args

import pandas as pd
from sklearn import datasets

from dagan_core.scoring.errors import InputError
from dagan_core.synthetic.injection import Mechanism, Shift, inject, inject_shift

ADULT_AND_EYE = (
    *("adult-mcar-50", "adult-mar-50", "adult-mnar-50", "adult-mnar-80"),
    *("eye-mcar-50", "eye-mar-50", "eye-mnar-50", "eye-mnar-50-overlap"),
)
INJECTED = (*ADULT_AND_EYE, "magic-mnar-50", "letter-mar-50")
REAL = ("heart", "weather", "sepsis", "okcupid", "ipums")

# These are named <table>-<mechanism>-<percent missing>[-overlap], and made from the name and the seed.
FRESH = (
    *("diabetes-mnar-50", "cancer-mar-60", "housing-mnar-50", "magic-mar-50"),
    *("adult-mcar-60-overlap", "eye-mnar-30", "rain-mnar-60-overlap", "digits-mcar-70"),
)
UNSHIFTED = ("cancer-mar-30", "magic-mcar-0", "adult-mnar-30", "eye-mcar-30")
SAMPLED_ROWS = 6000
INJECTION_SEED = 1000

# A third of variety/ and of the real cases is set aside, to confirm what the rest was used to develop. The rule is in
# docs/benchmarks.md. The numeric labels among them, `ames`, `support-charges` and `temperature`, have no suite yet.
_UNSEEN = (
    "attrition",
    "caravan",
    "email",
    "juice",
    "loan_grades",
    "occupations",
    "scheduling",
    "taxi",
    "telecom",
    "youth",
)
VARIETY, SET_ASIDE_VARIETY = (
    tuple(f"{table}-{mechanism}-50" for table in sorted(tables) for mechanism in get_args(Mechanism))
    for tables in ({"flights", *_UNSEEN} - {*_UNSEEN[::3]}, _UNSEEN[::3])
)
STORED_FLIGHTS = "flights-mar-50-stored"
SITES, SET_ASIDE_SITES = (*REAL, "icu", "support-diseases"), ("readmission", "support-parts")

# The paper's grid: <table>-<mechanism> has a target for each rate, and <table>-<mechanism>-<percent> has one.
GRIDS = tuple(f"{table}-{mechanism}" for table in ("adult", "eye") for mechanism in ("mcar", "mar", "mnar"))
RATES = (20, 30, 40, 50, 60, 70, 80)
ADULT_TEST_ROWS = 2500


@dataclass(frozen=True)
class Problem:
    """All that a method is given: `queries` are the test rows of every target, stacked, without their labels."""

    features: pd.DataFrame
    labels: pd.Series
    targets: dict[str, pd.DataFrame]
    queries: pd.DataFrame
    sites: pd.Index  # the target of each query


@dataclass(frozen=True)
class Case:
    """A labelled source and, by target name, unlabelled rows, the labels withheld from them, and labelled tests."""

    label: str
    source: pd.DataFrame
    targets: dict[str, pd.DataFrame]
    withheld: dict[str, pd.Series]
    tests: dict[str, pd.DataFrame]

    @property
    def truth(self) -> pd.Series:
        """The label of each query, indexed by its target's name."""
        return pd.concat(self.tests)[self.label].droplevel(1)

    def problem(self) -> Problem:
        queries = pd.concat(self.tests.values(), ignore_index=True).drop(columns=self.label)
        return Problem(
            self.source.drop(columns=self.label), self.source[self.label], self.targets, queries, self.truth.index
        )

    def oracle_problem(self) -> Problem:
        """The problem of someone who has the targets' labels, and so needs no source."""
        features = pd.concat(self.targets.values(), ignore_index=True)
        labels = pd.concat(self.withheld.values(), ignore_index=True)
        return replace(self.problem(), features=features, labels=labels, targets={})

    def pooled_problem(self) -> Problem:
        """The problem of someone who has the source and the targets' labels, with each row's site as a feature."""
        own = self.problem()
        sites = [own.features.assign(_site=""), *(rows.assign(_site=name) for name, rows in self.targets.items())]
        labels = pd.concat([own.labels, *self.withheld.values()], ignore_index=True)
        return Problem(pd.concat(sites, ignore_index=True), labels, {}, own.queries.assign(_site=own.sites), own.sites)


def data_folder() -> Path:
    folder = Path(os.environ.get("DAGAN_DATA", ""))
    if not (folder / "shift" / "cases.json").is_file():
        raise InputError("Set DAGAN_DATA to the folder of public tables: the one that holds shift/ and tables/.")
    return folder.resolve()


def stored_files(name: str) -> tuple[dict[str, Any], Path, dict[str, Path]]:
    """A stored case's entry in cases.json, its source file and its target files."""
    folder = next(data_folder().glob(f"*/{name}/targets")).parent
    entry = json.loads((folder.parent / "cases.json").read_text(encoding="utf-8"))[name]
    targets = {target: folder / "targets" / f"{target}.{entry['format']}" for target in entry["targets"]}
    return entry, folder / f"source.{entry['format']}", targets


def stored_case(name: str, seed: int) -> Case:
    entry, source, targets = stored_files(name)

    def read(path: Path) -> pd.DataFrame:
        """Without the column that tells people apart, which is no feature."""
        rows = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
        return rows.drop(columns=entry.get("group", []), errors="ignore")

    def part(folder: str) -> dict[str, pd.DataFrame]:
        return {target: read(source.parent / folder / path.name) for target, path in targets.items()}

    withheld = {target: frame[entry["label"]] for target, frame in part("target_labels").items()}
    return Case(entry["label"], read(source), part("targets"), withheld, part("test"))


def fresh_case(name: str, seed: int) -> Case:
    """A shift injected into a whole table. Each seed draws other rows and other gaps."""
    if name == STORED_FLIGHTS:  # it comes without its target's labels, so it has no oracle
        folder = data_folder() / "variety" / "flights-mar-50"
        source, target, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("source", "target", "test"))
        return Case("late", source, {"target": target}, {}, {"target": test})
    frame, label, mechanism, rate = _recipe(name, seed)
    overlap = name.endswith("-overlap")
    shift = inject_shift(frame, label, mechanism, rate, overlap=overlap, random_state=INJECTION_SEED + seed)
    return _case(label, {"target": shift})


def unshifted_case(name: str, seed: int) -> Case:
    """Gaps injected before the split, so that source and target have the same ones."""
    frame, label, mechanism, rate = _recipe(name, seed)
    frame = inject(frame, mechanism, rate, frame.columns.drop(label), INJECTION_SEED + seed)
    return _case(label, {"target": inject_shift(frame, label, "mcar", 0, source_rate=0, random_state=seed)})


def grid_case(name: str, seed: int) -> Case:
    """Adult as the paper's authors injected it, or EyeState injected here by the same rules."""
    table, mechanism, *chosen = name.split("-")
    rates = [int(rate) for rate in chosen] or RATES
    if table == "adult":
        return _case("income", {f"rate_{rate}": _authors_adult(mechanism, rate) for rate in rates})
    frame, label = _table(table)
    shifts = {
        f"rate_{rate}": inject_shift(frame, label, cast(Mechanism, mechanism), rate / 100, random_state=INJECTION_SEED)
        for rate in rates
    }
    return _case(label, shifts)


def _authors_adult(mechanism: str, rate: int) -> Shift:
    folder = data_folder() / "paper_adult" / mechanism
    rows = pd.read_parquet(folder / f"target_{rate}.parquet").sample(frac=1, random_state=INJECTION_SEED)
    test, target = rows.iloc[:ADULT_TEST_ROWS], rows.iloc[ADULT_TEST_ROWS:]
    return Shift(pd.read_parquet(folder / "source.parquet"), target.drop(columns="income"), test, target["income"])


def _case(label: str, shifts: dict[str, Shift]) -> Case:
    return Case(
        label,
        next(iter(shifts.values())).source,
        {name: shift.target for name, shift in shifts.items()},
        {name: shift.target_labels for name, shift in shifts.items()},
        {name: shift.test for name, shift in shifts.items()},
    )


def _recipe(name: str, seed: int) -> tuple[pd.DataFrame, str, Mechanism, float]:
    table, mechanism, percent = name.split("-")[:3]
    frame, label = _table(table)
    sample = frame.sample(min(len(frame), SAMPLED_ROWS), random_state=seed)
    return sample, label, cast(Mechanism, mechanism), int(percent) / 100


def _table(name: str) -> tuple[pd.DataFrame, str]:
    """A table and its label. A numeric outcome becomes whether it is above its median. Only variety/ keeps its gaps."""
    bundled = {
        "cancer": datasets.load_breast_cancer,
        "diabetes": datasets.load_diabetes,
        "digits": datasets.load_digits,
    }
    stored = {
        "adult": ("adult", "income"),
        "eye": ("eyestate", "eyeDetection"),
        "housing": ("california_housing", "MedHouseVal"),
        "magic": ("magic", "class"),
        "rain": ("weather_aus", "RainTomorrow"),
    }
    if name in bundled:
        frame, label = bundled[name](as_frame=True).frame, "target"
    elif name not in stored:
        folder = data_folder() / "variety"
        label = json.loads((folder / "tables.json").read_text(encoding="utf-8"))[name]["label"]
        frame = pd.read_parquet(folder / f"{name}.parquet")
    else:
        file, label = stored[name]
        frame = pd.read_parquet(data_folder() / "tables" / f"{file}.parquet")
        frame = frame.select_dtypes(exclude="datetime").dropna()
    if frame[label].dtype.kind == "f":
        frame[label] = (frame[label] > frame[label].median()).astype(int)
    return frame, label
