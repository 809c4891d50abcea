"""Layers that start from a generator of the caller's, never from torch's global random state."""

from itertools import pairwise

import torch
from torch import nn


def linear(inputs: int, outputs: int, generator: torch.Generator) -> nn.Linear:
    """A dense layer with torch's usual starting weights, on the generator's device."""
    layer = nn.Linear(inputs, outputs, device="meta")
    bound = max(inputs, 1) ** -0.5
    for name, shape in (("weight", (outputs, inputs)), ("bias", (outputs,))):
        start = torch.empty(shape, device=generator.device).uniform_(-bound, bound, generator=generator)
        setattr(layer, name, nn.Parameter(start))
    return layer


def perceptron(widths: list[int], generator: torch.Generator, activation: type[nn.Module] = nn.SiLU) -> nn.Sequential:
    """Dense layers from `widths[0]` inputs to `widths[-1]` outputs, with `activation` between them."""
    layers = [part for pair in pairwise(widths) for part in (linear(*pair, generator), activation())]
    return nn.Sequential(*layers[:-1])
