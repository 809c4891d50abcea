"""A simulated research hospital and three clinics, for the demo and for tests. No row describes a real person.

All four sites draw their patients from one population. They differ in what they record:

- the research hospital runs nearly every test on everyone;
- `rural_clinic` has no laboratory of its own, so the blood panel is missing as a block, and no echocardiograph;
- `walk_in_clinic` spares the young its tests, and seldom takes a history;
- `specialist_clinic` copies a result into the record mostly when it is abnormal.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from dagan_core.scoring.errors import InputError

LABEL = "heart_disease"
_BLOOD_PANEL = ["cholesterol", "glucose", "hba1c", "troponin"]
_HISTORY = ["smoking", "family_history"]

# The chance that a cell is missing, for each column that has gaps: one number, or one for each patient.
MissingRates = dict[str, float | np.ndarray]


@dataclass(frozen=True)
class Hospitals:
    """The labelled `source`, each clinic's unlabelled rows (`targets`), and other, labelled rows of each (`tests`)."""

    label: str
    source: pd.DataFrame
    targets: dict[str, pd.DataFrame]
    tests: dict[str, pd.DataFrame]


def simulate_hospitals(rows: int = 3000, seed: int = 0) -> Hospitals:
    """Simulate the four sites. Every table has `rows` rows of numbers, categories and booleans."""
    if rows < 1:
        raise InputError(f"A simulated hospital needs at least 1 row; got {rows}.")
    rng = np.random.default_rng(seed)

    def records(site: Callable[[pd.DataFrame, np.random.Generator], MissingRates]) -> pd.DataFrame:
        patients = _patients(rows, rng)
        for name, chance in site(patients, rng).items():
            patients[name] = patients[name].mask(rng.random(rows) < chance)
        return patients

    clinics = {"rural_clinic": _rural, "walk_in_clinic": _walk_in, "specialist_clinic": _specialist}
    return Hospitals(
        label=LABEL,
        source=records(_research),
        targets={name: records(site).drop(columns=LABEL) for name, site in clinics.items()},
        tests={name: records(site) for name, site in clinics.items()},
    )


def _patients(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Complete records. Three hidden conditions drive the outcome; tests measure them well, bedside signs roughly."""

    def noise(scale: float) -> np.ndarray:
        return rng.normal(0, scale, rows)

    def graded(score: np.ndarray, cuts: list[float], names: list[str]) -> np.ndarray:
        return np.array(names)[np.digitize(score, cuts)]

    age = np.clip(56 + noise(13), 18, 95).round()
    ageing = (age - 56) / 13
    male = rng.random(rows) < 0.52
    tobacco = noise(1) + 0.3 * male
    inherited = rng.random(rows) < 0.25
    metabolic = 0.25 * ageing + noise(0.95)
    vascular = 0.35 * ageing + 0.3 * metabolic + 0.25 * tobacco + 0.5 * (inherited - 0.25) + noise(0.75)
    cardiac = 0.45 * vascular + 0.3 * (male - 0.5) + noise(0.85)
    ill = rng.random(rows) < expit(-0.5 + 2.6 * cardiac + 1.1 * vascular + 0.9 * metabolic)

    return pd.DataFrame(
        {
            "age": age.astype(int),
            "sex": np.where(male, "male", "female"),
            "bmi": (27 * np.exp(0.11 * metabolic + noise(0.09))).round(1),
            "systolic_bp": (132 + 13 * vascular + noise(11)).round(),
            "resting_heart_rate": (74 + 8 * cardiac + noise(7)).round(),
            "chest_pain": graded(cardiac + noise(0.7), [-0.2, 0.8], ["absent", "atypical", "typical"]),
            "breathless": pd.array(cardiac + 0.3 * metabolic + noise(0.8) > 0.5, dtype="boolean"),
            "smoking": graded(tobacco, [0.2, 1.0], ["never", "former", "current"]),
            "family_history": pd.array(inherited, dtype="boolean"),
            "cholesterol": (205 + 32 * vascular + noise(10)).round(),
            "glucose": (102 * np.exp(0.17 * metabolic + noise(0.07))).round(),
            "hba1c": (5.7 * np.exp(0.11 * metabolic + noise(0.03))).round(1),
            "troponin": (9 * np.exp(0.7 * cardiac + noise(0.15))).round(1),
            "ejection_fraction": np.clip(57 - 7 * cardiac + noise(2), 15, 80).round(),
            "ecg": graded(cardiac + noise(0.4), [0.3, 1.2], ["normal", "st_changes", "q_waves"]),
            LABEL: np.where(ill, "yes", "no"),
        }
    )


def _research(patients: pd.DataFrame, rng: np.random.Generator) -> MissingRates:
    return {"bmi": 0.1, "hba1c": 0.05, "smoking": 0.05}


def _rural(patients: pd.DataFrame, rng: np.random.Generator) -> MissingRates:
    not_sent_away = rng.random(len(patients)) < 0.8
    return {**dict.fromkeys(_BLOOD_PANEL, not_sent_away), "ejection_fraction": 1.0, "ecg": 0.4}


def _walk_in(patients: pd.DataFrame, rng: np.random.Generator) -> MissingRates:
    spared = 0.35 + 0.6 * expit((65 - patients["age"].to_numpy()) / 4)
    hurried = rng.random(len(patients)) < 0.7
    tests = [*_BLOOD_PANEL, "ejection_fraction", "ecg"]
    return {**dict.fromkeys(tests, spared), **dict.fromkeys(_HISTORY, hurried), "bmi": 0.3}


def _specialist(patients: pd.DataFrame, rng: np.random.Generator) -> MissingRates:
    def unless_beyond(name: str, limit: float, width: float) -> np.ndarray:
        return 0.95 * expit((limit - patients[name].to_numpy()) / width)

    return {
        "cholesterol": unless_beyond("cholesterol", 230, 6),
        "glucose": unless_beyond("glucose", 115, 4),
        "hba1c": unless_beyond("hba1c", 6.2, 0.1),
        "troponin": unless_beyond("troponin", 14, 1),
        "ejection_fraction": unless_beyond("ejection_fraction", 52, -1),
        "ecg": np.where(patients["ecg"] == "normal", 0.9, 0.1),
    }
