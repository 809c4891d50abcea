"""The tables that are measured, split so that no method can read what scores it."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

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

# The publication's grid: <table>-<mechanism> has a target for each rate, and <table>-<mechanism>-<percent> has one.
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
        return Problem(self.source.drop(columns=self.label), self.source[self.label], self.targets, queries)

    def oracle_problem(self) -> Problem:
        """The problem of someone who has the targets' labels, and so needs no source."""
        features = pd.concat(self.targets.values(), ignore_index=True)
        labels = pd.concat(self.withheld.values(), ignore_index=True)
        return replace(self.problem(), features=features, labels=labels, targets={})


def data_folder() -> Path:
    folder = Path(os.environ.get("DAGAN_DATA", ""))
    if not (folder / "shift" / "cases.json").is_file():
        raise InputError("Set DAGAN_DATA to the folder of public tables: the one that holds shift/ and tables/.")
    return folder.resolve()


def stored_files(name: str) -> tuple[str, Path, dict[str, Path]]:
    """A stored case's label, source file and target files."""
    folder = data_folder() / "shift"
    entry = json.loads((folder / "cases.json").read_text(encoding="utf-8"))[name]
    targets = {target: folder / name / "targets" / f"{target}.{entry['format']}" for target in entry["targets"]}
    return entry["label"], folder / name / f"source.{entry['format']}", targets


def stored_case(name: str, seed: int) -> Case:
    label, source, targets = stored_files(name)
    read: Callable[[Path], pd.DataFrame] = pd.read_csv if source.suffix == ".csv" else pd.read_parquet

    def part(folder: str) -> dict[str, pd.DataFrame]:
        return {target: read(source.parent / folder / path.name) for target, path in targets.items()}

    withheld = {target: frame[label] for target, frame in part("target_labels").items()}
    return Case(label, read(source), part("targets"), withheld, part("test"))


def fresh_case(name: str, seed: int) -> Case:
    """A shift that no setting was tuned on. Each seed draws other rows and other gaps."""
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
    """Adult as the publication's authors injected it, or EyeState injected here by the same rules."""
    table, mechanism, *chosen = name.split("-")
    rates = [int(rate) for rate in chosen] or RATES
    if table == "adult":
        return _case("income", {f"rate_{rate}": _authors_adult(mechanism, rate) for rate in rates})
    frame, label = _table(table)
    shifts = {
        f"rate_{rate}": inject_shift(frame, label, _MECHANISMS[mechanism], rate / 100, random_state=INJECTION_SEED)
        for rate in rates
    }
    return _case(label, shifts)


_MECHANISMS: dict[str, Mechanism] = {"mcar": "mcar", "mar": "mar", "mnar": "mnar"}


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
    return sample, label, _MECHANISMS[mechanism], int(percent) / 100


def _table(name: str) -> tuple[pd.DataFrame, str]:
    """A complete table and its label. A numeric outcome becomes whether it is above its median."""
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
    else:
        file, label = stored[name]
        frame = pd.read_parquet(data_folder() / "tables" / f"{file}.parquet")
        frame = frame.select_dtypes(exclude="datetime").dropna()
    if frame[label].dtype.kind == "f":
        frame[label] = (frame[label] > frame[label].median()).astype(int)
    return frame, label
