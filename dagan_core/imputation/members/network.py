"""The denoiser as a member of the blend. torch is imported only when one is trained or used."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from dagan_core.imputation.layout import Inputs
from dagan_core.imputation.problem import Estimates, Wanted
from dagan_core.scoring.manifest import read_manifest, write_manifest


@dataclass(frozen=True)
class NetworkHyperparameters:
    """Tuned on the imputation benchmark. The names are stored: `rate` is the learning rate, `decay` weight decay."""

    length: float = 1.0  # of training, as a multiple of what the table's size suggests
    width: int = 128
    depth: int = 3
    rate: float = 0.015
    decay: float = 0.1
    hiding: float = 0.25  # the mean share of a row's cells that is hidden in training

    def vary(self, random: np.random.Generator) -> "NetworkHyperparameters":
        length, rate, decay = np.exp(random.uniform(np.log([1, 0.003, 0.02]), np.log([8, 0.02, 0.5]))).round(4).tolist()
        width, depth = int(random.choice([96, 128, 192, 256])), int(random.integers(2, 6))
        return NetworkHyperparameters(length, width, depth, rate, decay, round(random.uniform(0.1, 0.4), 2))


@dataclass(frozen=True)
class Networks:
    """The mean of one denoiser for each fold."""

    kind: ClassVar[str] = "network"

    design: NetworkHyperparameters
    states: list[dict[str, np.ndarray]]

    @property
    def views(self) -> list[str]:
        return ["network"]

    def predict(self, inputs: Inputs, wanted: Wanted) -> Estimates:
        from dagan_core.imputation.members.denoising import estimate, restore

        folds = [estimate(restore(inputs.layout, self.design, state), inputs, wanted) for state in self.states]
        return {column: np.mean([estimates[column] for estimates in folds], 0) for column in wanted}

    def without_fold(self, fold: int) -> Self:
        return replace(self, states=[self.states[fold]])

    def save(self, folder: Path) -> None:
        write_manifest(folder, self.kind, 1, {"design": asdict(self.design), "folds": len(self.states)})
        for fold, state in enumerate(self.states):
            np.savez(folder / f"fold-{fold}.npz", allow_pickle=False, **state)

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored, states = read_manifest(folder, cls.kind, 1), []
        for fold in range(stored["folds"]):
            with np.load(folder / f"fold-{fold}.npz") as arrays:
                states.append(dict(arrays))
        return cls(NetworkHyperparameters(**stored["design"]), states)
