"""The trained generators of one source and one target, and how they are stored."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from dagan_core.generators.codec import MISSING, Codec
from dagan_core.generators.data import Mixture
from dagan_core.generators.layout import Layout
from dagan_core.generators.mask import MaskGenerator, Tokens
from dagan_core.generators.selection import Selection
from dagan_core.neural.runtime import uniform
from dagan_core.scoring.manifest import read_manifest, write_manifest

Curves = dict[str, list[tuple[int, float]]]
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Generators:
    """The data generator, as an equal blend of `mixtures`, and a mask generator for each table. All on the CPU."""

    codec: Codec
    selection: Selection
    order: np.ndarray  # the continuous columns, block after block
    mixtures: list[Mixture]
    source_masks: MaskGenerator
    target_masks: MaskGenerator
    sampled: np.ndarray  # (rows,) the source rows that were trained on
    completed: np.ndarray  # (mixtures, rows, width) their cells when training ended, where completion resumes
    curves: Curves = field(default_factory=dict)
    kept_step: int = 0  # of the adversarial phase; 0 is the warm start

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.codec, self.selection, self.order, CPU)

    def generate(self, count: int, masks: MaskGenerator, random: torch.Generator) -> tuple[np.ndarray, np.ndarray]:
        """`count` new rows with the gaps of `masks`, as (count, width) values, and their classes."""
        each = -(-count // len(self.mixtures))
        parts = [mixture.generate(self.layout, each, random) for mixture in self.mixtures]
        order = torch.randperm(each * len(parts), generator=random)[:count]
        cells, classes = (torch.cat(column)[order] for column in zip(*parts, strict=True))
        missing = masks.draw(cells, uniform(cells.shape, random))
        return self.codec.decode(cells.masked_fill_(missing, MISSING).numpy()), classes.numpy()

    def save(self, folder: Path) -> None:

        write_manifest(folder, "generators", 1, {"mixtures": len(self.mixtures), "curves": self.curves, "kept_step": self.kept_step})
        parts = {"codec": asdict(self.codec), "selection": asdict(self.selection)}
        parts["rows"] = {"order": self.order, "sampled": self.sampled, "completed": self.completed}
        for name, masks in (("source_masks", self.source_masks), ("target_masks", self.target_masks)):
            parts[name] = {"rates": masks.rates, **masks.state_dict()}
        for number, mixture in enumerate(self.mixtures):
            parts[f"mixture-{number}"] = mixture.to_tensors()
        for name, arrays in parts.items():
            np.savez(folder / f"{name}.npz", **arrays)

    @classmethod
    def load(cls, folder: Path) -> Self:
        def arrays(name: str) -> dict[str, np.ndarray]:
            with np.load(folder / f"{name}.npz") as stored:
                return dict(stored)

        def tensors(name: str) -> dict[str, Tensor]:
            return {key: torch.from_numpy(array) for key, array in arrays(name).items()}

        def masks(name: str) -> MaskGenerator:
            weights = tensors(name)
            generator = MaskGenerator(Tokens(codec, selection, CPU), weights.pop("rates"))
            generator.load_state_dict(weights)
            return generator

        manifest, rows = read_manifest(folder, "generators", 1), arrays("rows")
        codec, selection = Codec(**arrays("codec")), Selection(**arrays("selection"))
        return cls(
            codec,
            selection,
            rows["order"],
            [Mixture.from_tensors(tensors(f"mixture-{number}")) for number in range(manifest["mixtures"])],
            masks("source_masks"),
            masks("target_masks"),
            rows["sampled"],
            rows["completed"],
            {name: [(step, value) for step, value in curve] for name, curve in manifest["curves"].items()},
            manifest["kept_step"],
        )
