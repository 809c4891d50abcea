"""Trained gradient-boosted trees."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import lightgbm as lgb
import numpy as np

from .manifest import read_manifest, write_manifest
from .rounding import rounded_quantiles

ROWS_WORTH_THREADS = 2_000


def find_gap_codes(values: np.ndarray, codes: np.ndarray) -> list[float | None]:
    """The `gap_codes` for training `values`. `codes` is the number of codes of each category, else 0."""
    complete = ~np.isnan(values).any(0)
    return [
        float(count) if count else float(rounded_quantiles(cells, np.array([0.5]))[0]) if whole else None
        for cells, count, whole in zip(values.T, codes, complete, strict=True)
    ]


def code_gaps(values: np.ndarray, gap_codes: list[float | None]) -> np.ndarray:
    """Replace each column's gaps by its entry in `gap_codes`, where it has one."""
    return np.where(np.isnan(values), np.array(gap_codes, float), values)


def as_logits(scores: np.ndarray) -> np.ndarray:
    """(rows, classes) from a booster's raw scores, which for two classes are those of the second alone."""
    return scores if scores.ndim == 2 else np.stack([np.zeros(len(scores)), scores]).T


@dataclass(frozen=True)
class Trees:
    """A LightGBM booster.

    `gap_codes` works around two of its rules: it reads a gap as 0 in a number that had none in training, and it cannot
    choose the side that a category's gaps go to. The first get their median, the second a code of their own.
    """

    kind: ClassVar[str] = "trees"

    booster: lgb.Booster
    gap_codes: list[float | None]
    bias: list[float]  # (classes,) the logits before any tree

    def logits(self, values: np.ndarray) -> np.ndarray:
        """(rows, classes)."""
        # On macOS, torch and LightGBM each load a copy of libomp, and a second thread can crash the process.
        threads = 0 if len(values) >= ROWS_WORTH_THREADS and sys.platform != "darwin" else 1
        scores = self.booster.predict(code_gaps(values, self.gap_codes), raw_score=True, num_threads=threads)
        return as_logits(np.asarray(scores)) + self.bias

    def save(self, folder: Path) -> None:
        write_manifest(folder, self.kind, 1, {"gap_codes": self.gap_codes, "bias": self.bias})
        (folder / "booster.txt").write_text(self.booster.model_to_string(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_manifest(folder, cls.kind, 1)
        return cls(lgb.Booster(model_str=(folder / "booster.txt").read_text(encoding="utf-8")), **stored)
