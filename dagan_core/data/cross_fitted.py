"""Storing each site's out-of-fold probabilities. They describe single rows, so they stay out of a registered model."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from dagan_core.scoring.manifest import read_manifest, write_manifest

KIND = "cross_fitted"


def save_cross_fitted(folder: Path, by_site: Mapping[str, np.ndarray]) -> None:
    write_manifest(folder, KIND, 1, {"sites": list(by_site)})
    np.savez(folder / f"{KIND}.npz", *by_site.values())


def load_cross_fitted(folder: Path) -> dict[str, np.ndarray]:
    names = read_manifest(folder, KIND, 1)["sites"]
    with np.load(folder / f"{KIND}.npz") as arrays:
        return dict(zip(names, arrays.values(), strict=True))
