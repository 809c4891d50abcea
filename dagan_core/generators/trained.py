"""The trained generators of one source and one target, and how they are stored."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from dagan_core.generators.data_generator.mixture_ensemble import Mixtures
from dagan_core.generators.data_generator.network import MaskedNetwork
from dagan_core.generators.encoding.blocks import Layout
from dagan_core.generators.encoding.levels import Codec
from dagan_core.generators.encoding.tokens import Tokens
from dagan_core.generators.mask_generator import MaskGenerator
from dagan_core.generators.mnar import Selection
from dagan_core.neural.runtime import uniform
from dagan_core.scoring.encoding import Encoding
from dagan_core.scoring.manifest import read_manifest, write_manifest

Curves = dict[str, list[tuple[int, float]]]
DataGenerator = MaskedNetwork | Mixtures
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Generators:
    """A data generator, and a mask generator for each of the two tables. All on the CPU."""

    codec: Codec
    selection: Selection
    order: np.ndarray  # the continuous columns, block after block
    data: DataGenerator
    source_masks: MaskGenerator
    target_masks: MaskGenerator
    sampled: np.ndarray  # (rows,) the source rows that were trained on
    completed: np.ndarray  # (starts, rows, width) their cells when training ended, where completion resumes
    label_share: float  # see `Evidence`
    curves: Curves
    mended: np.ndarray  # (width,) the columns that get the target's gaps; the others keep the source's own
    kept_step: int = 0  # of the adversarial phase; 0 is the warm start

    def generate(
        self, masks: MaskGenerator, encoding: Encoding, count: int, random: torch.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """`count` wholly new rows with the gaps of `masks`, as (count, width) values, and their classes."""
        assert isinstance(self.data, Mixtures)
        cells, classes = self.data.generate(count, random)
        missing = encoding.tie_gaps(masks.draw(cells, uniform(cells.shape, random)).numpy())
        return np.where(missing, np.nan, self.codec.decode(cells.numpy())), classes.numpy()

    def save(self, folder: Path) -> None:
        history = {"credit": self.label_share, "curves": self.curves, "kept_step": self.kept_step}
        write_manifest(folder, "generators", 2, {"data": self.data.kind, **history})
        parts: dict[str, dict[str, Any]] = {
            "codec": asdict(self.codec),
            "selection": asdict(self.selection),
            "rows": {"order": self.order, "sampled": self.sampled, "completed": self.completed, "mended": self.mended},
            "data": self.data.to_tensors(),
            "source_masks": self.source_masks.state_dict(),
            "target_masks": self.target_masks.state_dict(),
        }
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
            generator = MaskGenerator(tokens, weights["rates"])
            generator.load_state_dict(weights)
            return generator

        stored, rows = read_manifest(folder, "generators", 2), arrays("rows")
        codec, selection = Codec(**arrays("codec")), Selection(**arrays("selection"))
        rows.setdefault("mended", np.ones(len(codec.sizes), bool))  # format 1 mends every column
        layout, tokens = Layout(codec, selection, rows["order"], CPU), Tokens(codec, selection, CPU)
        kind = Mixtures if stored["data"] == Mixtures.kind else MaskedNetwork
        return cls(
            codec,
            selection,
            data=kind.from_tensors(tensors("data"), layout, tokens),
            source_masks=masks("source_masks"),
            target_masks=masks("target_masks"),
            label_share=stored["credit"],
            curves={name: [(step, value) for step, value in curve] for name, curve in stored["curves"].items()},
            kept_step=stored["kept_step"],
            **rows,
        )
