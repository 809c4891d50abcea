"""The network that estimates any cell of a row from whichever others it is shown."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor, nn
from torch.nn import functional as F

from dagan_core.imputation.featurizers import Lstm
from dagan_core.imputation.layout import Feature, Inputs, Layout
from dagan_core.neural.layers import linear
from dagan_core.neural.runtime import normal

# The sizes and starting scales in this module were tuned on the imputation benchmark.
WAVES = 7  # cosines of a number's rank, which let the network tell close values apart
TEXT_WIDTH = 32


class Batch(NamedTuple):
    numbers: Tensor  # (rows, numbers) standardised
    shapes: Tensor  # (rows, numbers, 3 + WAVES) what the network sees of them
    classes: Tensor  # (rows, categories)
    blocks: list[Any]  # one for each of the denoiser's features: a tensor, or a sparse array

    def take(self, rows: Tensor) -> "Batch":
        blocks = [block[rows if isinstance(block, Tensor) else rows.numpy()] for block in self.blocks]
        return Batch(self.numbers[rows], self.shapes[rows], self.classes[rows], blocks)


class Denoiser(nn.Module):
    """Scaled numbers, embedded categories and text encoders, summed into a residual MLP with a head a column."""

    def __init__(self, layout: Layout, width: int, depth: int, random: torch.Generator) -> None:
        super().__init__()
        self.numbers, self.categories = list(layout.scales), np.flatnonzero(layout.classes).tolist()
        self.sizes = layout.classes[self.categories].tolist()
        self.starts = torch.tensor(np.cumsum([0, *self.sizes])[:-1])
        # A category's embedding already tells its levels apart, so their spelling is left to the linear model.
        self.features = {
            number: feature
            for number, feature in enumerate(layout.features)
            if feature.form != "sparse" or not layout.classes[feature.position]
        }
        self.encoders = nn.ModuleList(_encoder(feature, random) for feature in self.features.values())
        extra = sum(feature.width if feature.form == "dense" else TEXT_WIDTH for feature in self.features.values())
        self.entry = linear(len(self.numbers) * (3 + WAVES) + extra + 1, width, random)
        self.embeddings = nn.Parameter(0.1 * normal((sum(self.sizes) + 1, width), random))
        self.layers = nn.ModuleList(linear(width, width, random) for _ in range(depth))
        self.heads = linear(width, 2 * len(self.numbers) + sum(self.sizes), random)
        self.heads.weight.data *= 0.1

    def read(self, inputs: Inputs) -> Batch:
        dtype, numbers = self.embeddings.dtype, np.nan_to_num(inputs.values[:, self.numbers])
        ranks = np.empty_like(numbers)
        for place, scale in enumerate(inputs.layout.scales.values()):
            ranks[:, place] = scale.rank(numbers[:, place])
        shapes = torch.ones(*numbers.shape, 3 + WAVES, dtype=dtype)
        shapes[..., 1] = torch.from_numpy(numbers / np.hypot(1, numbers / 6))
        shapes[..., 2] = torch.from_numpy(ndtri(ranks))
        shapes[..., 3:] = 0.6 * torch.cos(
            torch.tensor(ranks, dtype=dtype)[..., None] * torch.pi * torch.arange(2, 2 + WAVES)
        )
        classes = torch.from_numpy(np.nan_to_num(inputs.values[:, self.categories]).astype(int))
        blocks = [inputs.blocks[number] for number in self.features]
        blocks = [torch.tensor(block, dtype=dtype) if isinstance(block, np.ndarray) else block for block in blocks]
        return Batch(torch.tensor(numbers, dtype=dtype), shapes, classes, blocks)

    def forward(self, batch: Batch, shown: Tensor) -> Tensor:
        """(rows, width) from the cells marked in (rows, columns) `shown`."""
        shown = shown.to(self.embeddings.dtype)
        parts = [(batch.shapes * shown[:, self.numbers, None]).flatten(1), shown.mean(1, keepdim=True)]
        for feature, encoder, block in zip(self.features.values(), self.encoders, batch.blocks, strict=True):
            parts.append(encoder(block) * shown[:, feature.position, None])
        hidden = self.entry(torch.cat(parts, 1))
        if self.categories:
            places, weights = batch.classes + self.starts, shown[:, self.categories]
            hidden = hidden + F.embedding_bag(places, self.embeddings, mode="sum", per_sample_weights=weights)
        else:
            hidden = hidden + self.embeddings
        for layer in self.layers:
            hidden = hidden + layer(F.silu(hidden))
        return F.silu(hidden)

    def moments(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """(rows, numbers) means and log variances."""
        count = len(self.numbers)
        both = F.linear(hidden, self.heads.weight[: 2 * count], self.heads.bias[: 2 * count])
        return both[:, :count], both[:, count:].clamp(-9, 5)

    def category_heads(self) -> dict[int, tuple[Tensor, Tensor]]:
        """The weight and bias that give each category's logits."""
        sizes = [2 * len(self.numbers), *self.sizes]
        heads = zip(self.heads.weight.split(sizes)[1:], self.heads.bias.split(sizes)[1:], strict=True)
        return dict(zip(self.categories, heads, strict=True))


class _Bag(nn.Module):
    def __init__(self, ngrams: int, random: torch.Generator) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(0.01 * normal((ngrams, TEXT_WIDTH), random))

    def forward(self, block: Any) -> Tensor:
        places, starts = torch.tensor(block.indices).long(), torch.tensor(block.indptr[:-1]).long()
        weights = torch.tensor(block.data, dtype=self.embeddings.dtype)
        return F.embedding_bag(places, self.embeddings, starts, mode="sum", per_sample_weights=weights)


class _Reader(nn.Module):
    """An LSTM over word embeddings. Each of its outputs is the largest that it took along the text."""

    def __init__(self, words: int, random: torch.Generator) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(0.3 * normal((words + 2, TEXT_WIDTH), random))
        self.lstm = nn.LSTM(TEXT_WIDTH, TEXT_WIDTH, batch_first=True, device="meta").to_empty(device="cpu")
        for parameter in self.lstm.parameters():
            parameter.data.uniform_(-(TEXT_WIDTH**-0.5), TEXT_WIDTH**-0.5, generator=random)

    def forward(self, block: Tensor) -> Tensor:
        words = block[:, : max(int((block > 0).sum(1).max()), 1)].long()
        return self.lstm(F.embedding(words, self.embeddings))[0].masked_fill((words == 0)[..., None], -1).amax(1)


def _encoder(feature: Feature, random: torch.Generator) -> nn.Module:
    if isinstance(feature.featurizer, Lstm):
        return _Reader(len(feature.featurizer.vocabulary), random)
    return _Bag(feature.width, random) if feature.form == "sparse" else nn.Identity()
