"""Tokens: the coarse ranges of levels that the networks read and predict."""

import numpy as np
import torch
from torch import Tensor

from dagan_core.generators.encoding.levels import MOST_LEVELS, Codec
from dagan_core.generators.mnar import MOST_SEGMENTS, Selection
from dagan_core.neural.runtime import uniform

MOST_TOKENS, FEWEST_TOKENS, TOKEN_BUDGET = 32, 4, 2_000  # for one column, and for all; limits on the networks' size


class Tokens:
    """Quantile ranges of a number, or a category's most frequent values, numbered across all columns.

    No token straddles two segments of the selection model, so a detection limit stays sharp.
    """

    def __init__(self, codec: Codec, selection: Selection, device: torch.device) -> None:
        count = int(np.clip(TOKEN_BUDGET // len(codec.sizes), FEWEST_TOKENS, MOST_TOKENS))
        numbers = np.zeros(codec.levels.shape, np.int64)
        sizes: list[int] = []
        for j, size in enumerate(codec.sizes):
            shares = selection.shares[j, :size]
            ranged = size > count and not codec.categorical[j]
            coarse = (
                ((shares.cumsum() - shares / 2) * count).astype(int) if ranged else np.arange(size).clip(max=count - 1)
            )
            tokens = np.unique(coarse * MOST_SEGMENTS + selection.segments[j, :size], return_inverse=True)[1]
            numbers[j, :size] = tokens + sum(sizes)
            sizes.append(tokens.max() + 1)
        column, level = np.nonzero(~np.isnan(codec.levels))
        token, share = numbers[column, level], selection.shares[column, level]

        def mean(of_levels: np.ndarray) -> Tensor:
            means = np.bincount(token, of_levels[column, level] * share) / np.bincount(token, share)
            return torch.tensor(means, dtype=torch.float32, device=device)

        self.numbers, self.sizes = torch.tensor(numbers, device=device), torch.tensor(sizes, device=device)
        self.owners, self.starts = torch.repeat_interleave(self.sizes), self.sizes.cumsum(0) - self.sizes
        self.shares = torch.tensor(np.bincount(token, share), dtype=torch.float32, device=device)
        self.segments = mean(selection.segments).round().long()
        # From -1 to 1 along an ordered column; 0 for a category.
        self.ranks = mean((2 * selection.shares.cumsum(1) - selection.shares - 1) * ~codec.categorical[:, None])
        # Levels in the order of their tokens, each ending at its token's number plus its running share of that token.
        order = np.argsort(token, kind="stable")
        self._levels = torch.tensor(level[order], device=device)
        self._ends = torch.tensor((share / np.bincount(token, share)[token])[order].cumsum(), device=device)

    def __call__(self, cells: Tensor) -> Tensor:
        """(rows, width) the token of each cell of complete rows."""
        return self.numbers.take(cells + MOST_LEVELS * torch.arange(cells.shape[-1], device=cells.device))

    def one_hot(self, cells: Tensor) -> Tensor:
        """(rows, tokens)."""
        return self.ranks.new_zeros(len(cells), len(self.ranks)).scatter_(1, self(cells), 1.0)

    def draw_levels(self, tokens: Tensor, random: torch.Generator) -> Tensor:
        """A level from each token's range, as often as it occurs."""
        uniforms = uniform(tokens.shape, random).double().clamp(1e-6, 1 - 1e-6)
        return self._levels[torch.bucketize(tokens + uniforms, self._ends)]
