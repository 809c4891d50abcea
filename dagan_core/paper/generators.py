"""A trained pair of generators: augmenting the source with them, and storing them."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source, Target
from dagan_core.fitting.two_sample import two_sample_auc
from dagan_core.neural.runtime import seeded
from dagan_core.paper.adversarial import Rows, Translator
from dagan_core.paper.networks import Hyperparameters
from dagan_core.paper.vectors import Vectoriser
from dagan_core.scoring.manifest import read_manifest, write_manifest
from dagan_core.settings import MethodSettings

KIND = "paper_generators"
ROWS_AT_ONCE = 8_192


@dataclass(frozen=True)
class PaperGenerators:
    """G_x and G_m, on the CPU. `trials` holds every design that was tried, with its best two-sample AUC."""

    translator: Translator
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    kept_step: int = 0
    trials: list[tuple[dict[str, Any], float]] = field(default_factory=list)

    def augment(self, source: Source, target: Target, settings: MethodSettings) -> Augmented:
        """Translate each source row once. The generators never see a label, so held-out rows need no special care."""
        values = self.translate(source.values, settings.seed)
        observed = ~np.isnan(values)
        return Augmented(
            values[None],
            np.arange(len(values)),
            two_sample_auc(target.values, values, source.encoding.categorical, settings.seed),
            float((observed & np.isnan(source.values)).sum() / max(observed.sum(), 1)),
        )

    @torch.no_grad()
    def translate(self, values: np.ndarray, seed: int) -> np.ndarray:
        """Source values (rows, columns), completed and then masked. A cell that was observed is kept or hidden."""
        rng, vectoriser, parts = seeded(seed), self.translator.vectoriser, []
        for part in np.split(values, range(ROWS_AT_ONCE, len(values), ROWS_AT_ONCE)):
            fake = self.translator(Rows.of(part, vectoriser, rng.device), rng)
            completed = np.where(np.isnan(part), vectoriser.decode(fake.vectors.numpy()), part)
            parts.append(np.where(fake.observed.numpy() > 0, completed, np.nan))
        return np.concatenate(parts)

    def save(self, folder: Path) -> None:
        translator = self.translator
        history = {"curves": self.curves, "kept_step": self.kept_step, "trials": self.trials}
        write_manifest(folder, KIND, 1, {"design": asdict(translator.design), **history})
        np.savez(folder / "columns.npz", gappy=translator.has_missing, **asdict(translator.vectoriser))
        np.savez(folder / "weights.npz", **{name: array.numpy() for name, array in translator.state_dict().items()})

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_manifest(folder, KIND, 1)
        with np.load(folder / "columns.npz") as columns, np.load(folder / "weights.npz") as weights:
            vectoriser = Vectoriser(columns["levels"], columns["quantiles"])
            design = Hyperparameters(**stored["design"])
            translator = Translator(vectoriser, columns["gappy"], design, torch.Generator())
            translator.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        curves = {name: [(step, value) for step, value in curve] for name, curve in stored["curves"].items()}
        return cls(translator, curves, stored["kept_step"], [(design, auc) for design, auc in stored["trials"]])
