"""One mixture: a distribution of complete, labelled rows."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from dagan_core.generators.encoding.blocks import Layout
from dagan_core.neural.runtime import choose, normal

SMALLEST_WEIGHT = 1e-12


@dataclass(frozen=True)
class Mixture:
    """Components that each belong to one class.

    Within a component, each block of continuous columns is a Gaussian and each other column has a distribution of
    its own. That makes every cell's distribution given the rest of its row exact and cheap.
    """

    classes: Tensor  # (components,)
    weights: Tensor  # (components,) shares of both tables' rows
    labelled: Tensor  # (components,) how many labelled rows each holds
    tilts: Tensor  # (2, width, segments) log-odds added to a segment behind a gap of the source, and of the target
    table: Tensor  # (components, slots) the probability of each level of each discrete column
    means: list[Tensor]  # for each block, (components, columns)
    covariances: list[Tensor]  # for each block, (components, columns, columns)

    def generate(self, layout: Layout, count: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
        """(count, width) cells and their (count,) components.

        Components are drawn by their labelled rows: one that holds only target rows has no evidence for its class.
        """
        components = torch.multinomial(self.labelled + SMALLEST_WEIGHT, count, True, generator=random).sort().values
        members = components.bincount(minlength=len(self.classes)).tolist()
        cells = components.new_empty(layout.width, count)
        for block, means, covariances in zip(layout.blocks, self.means, self.covariances, strict=True):
            noise = normal((count, len(block)), random).split(members)
            roots = torch.linalg.cholesky(covariances.double()).float()
            points = torch.cat([part @ root.T for part, root in zip(noise, roots, strict=True)]) + means[components]
            for column, line in zip(block.tolist(), points.T, strict=True):
                cells[column] = layout.nearest(column, line)
        for column, table in zip(layout.discrete.tolist(), self.table.split(layout.sizes, 1), strict=True):
            cells[column] = choose(table[components], random)
        return cells.T, components

    def to_tensors(self) -> dict[str, Tensor]:
        """The parameters by name, on the CPU."""
        tensors = {name: part for name, part in vars(self).items() if isinstance(part, Tensor)}
        for number, (means, covariances) in enumerate(zip(self.means, self.covariances, strict=True)):
            tensors |= {f"means.{number}": means, f"covariances.{number}": covariances}
        return {name: tensor.cpu() for name, tensor in tensors.items()}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> Self:
        blocks = range(sum(name.startswith("means.") for name in tensors))
        return cls(
            **{name: tensor for name, tensor in tensors.items() if "." not in name},
            means=[tensors[f"means.{number}"] for number in blocks],
            covariances=[tensors[f"covariances.{number}"] for number in blocks],
        )
