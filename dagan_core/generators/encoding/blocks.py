"""How the data generator arranges a table's columns, as tensors on its device."""

import numpy as np
import torch
from scipy.cluster.hierarchy import leaves_list, linkage
from torch import Tensor

from dagan_core.generators.encoding.levels import MISSING, MOST_LEVELS, Codec, place
from dagan_core.generators.mnar import Selection

WIDEST_BLOCK = 40  # a full covariance costs the square of its width


def position_levels(codec: Codec, selection: Selection) -> np.ndarray:
    """(width, MOST_LEVELS) each level's place on its column's line; infinite past the last level."""
    positions = np.full(codec.levels.shape, np.inf)
    for j, size in enumerate(codec.sizes):
        positions[j, :size] = place(codec.levels[j, :size], selection.shares[j, :size])
    return positions


def order_continuous(codec: Codec, selection: Selection, cells: np.ndarray) -> np.ndarray:
    """The continuous columns, with correlated ones side by side so that they tend to share a block."""
    columns = np.flatnonzero(codec.continuous)
    if len(columns) <= WIDEST_BLOCK:
        return columns
    points = np.where(cells == MISSING, 0, position_levels(codec, selection)[np.arange(cells.shape[1]), cells])
    points = points[:, columns] / (np.linalg.norm(points[:, columns], axis=0) + 1e-9)
    distance = (1 - np.abs(points.T @ points)).clip(0)
    return columns[leaves_list(linkage(distance[np.triu_indices(len(columns), 1)], "average"))]


class Layout:
    """Continuous columns form `blocks`, each with a full covariance. The levels of all others share one table."""

    def __init__(self, codec: Codec, selection: Selection, order: np.ndarray, device: torch.device) -> None:
        def tensor(array: np.ndarray) -> Tensor:
            return torch.tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None, device=device)

        self.width, self.device = len(codec.sizes), device
        positions = position_levels(codec, selection)
        self.positions, self.borders = tensor(positions), tensor((positions[:, 1:] + positions[:, :-1]) / 2)
        self.shares, self.segments = tensor(selection.shares), tensor(selection.segments)
        self.hidden, self.gap_odds = tensor(selection.hidden), tensor(selection.gap_odds())
        self.selective = [bool(cut.any()) for cut in selection.segments]
        self.cuts = [line[cut.diff() > 0].tolist() for line, cut in zip(self.borders, self.segments, strict=True)]
        self.blocks = [tensor(part) for part in np.array_split(order, max(1, -(-len(order) // WIDEST_BLOCK)))]
        self.blocks = [block for block in self.blocks if len(block)]
        # The variance of rounding to a level. Without it a component could shrink onto one repeated value.
        steps = np.diff(np.where(np.isinf(positions), np.nan, positions), axis=1)
        self.grain = tensor((np.nan_to_num(steps) ** 2 * selection.shares[:, 1:]).sum(1) / 12)

        discrete = np.flatnonzero(~codec.continuous)
        sizes = codec.sizes[discrete]
        self.discrete, self.sizes, self.starts = tensor(discrete), sizes.tolist(), tensor(sizes.cumsum() - sizes)
        slot, level = np.nonzero(np.arange(MOST_LEVELS) < sizes[:, None])
        self.slot_owner, self.slot_column, self.slot_level = tensor(slot), tensor(discrete[slot]), tensor(level)

    def nearest(self, column: int, points: Tensor) -> Tensor:
        """The levels nearest to points on a continuous column's line."""
        return torch.bucketize(points.contiguous(), self.borders[column])

    def guess(self, cells: Tensor, domains: Tensor, random: torch.Generator) -> Tensor:
        """A first completion of (rows, width) cells: a table's gaps start as what it lacks compared with the other."""
        cells = cells.clone()
        for column in (cells == MISSING).any(0).nonzero()[:, 0].tolist():
            rows = (cells[:, column] == MISSING).nonzero()[:, 0]
            odds = self.shares[column] * self.gap_odds[:, column, self.segments[column]]
            draws = torch.multinomial(odds, len(rows), True, generator=random)
            cells[rows, column] = draws.gather(0, domains[None, rows])[0]
        return cells

    def adjust_tilts(self, tilts: Tensor, found: Tensor, rate: float) -> Tensor:
        """One step of proportional fitting, towards gaps that divide among segments as the selection model says.

        Both tensors are (2, width, segments); `found` counts the draws now in each. Where other columns already
        explain a table's gaps, the draws divide rightly by themselves and the tilts fall to zero.
        """
        tilts = tilts + rate * ((self.hidden * found.sum(2, keepdim=True) + 1) / (found + 1)).log()
        return (tilts - tilts.masked_fill(self.hidden == 0, -torch.inf).amax(2, keepdim=True)).clamp(-10, 0)
