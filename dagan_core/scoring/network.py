"""A trained MLP, in numpy."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np

from .manifest import read_manifest, write_manifest

ROWS_IN_CACHE = 256  # their activations stay in the processor's cache from layer to layer


def softmax(logits: np.ndarray) -> np.ndarray:
    """(rows, classes) probabilities, in double precision."""
    logits = np.asfortranarray(logits)  # numpy is slow to reduce along a short, contiguous axis
    odds = np.exp(logits - logits.max(1, keepdims=True), dtype=float)
    return odds / odds.sum(1, keepdims=True)


@dataclass(frozen=True)
class NetworkInputs:
    """Turns encoded values into a network's inputs.

    A number is interpolated from its column's `knots` to their `positions`; a gap stands at 0 and, with `flag_gaps`,
    raises a flag. A category with `codes[j]` codes is one-hot, with one more slot for the gap.
    """

    codes: list[int]
    knots: list[list[float]]
    positions: list[list[float]]
    flag_gaps: bool = True

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(count + 1 if count else 1 + self.flag_gaps for count in self.codes)])

    @cached_property
    def _curves(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(np.array(k), np.array(p)) for k, p in zip(self.knots, self.positions, strict=True)]

    @property
    def width(self) -> int:
        return int(self._starts[-1])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(rows, width) from (rows, columns)."""
        inputs, rows = np.zeros((len(values), self.width), np.float32), np.arange(len(values))
        for cells, count, start, curve in zip(values.T, self.codes, self._starts, self._curves, strict=False):
            missing = np.isnan(cells)
            if count:
                inputs[rows, start + np.where(missing, count, np.minimum(cells, count - 1)).astype(int)] = 1
                continue
            inputs[:, start] = np.where(missing, 0, np.interp(cells, *curve))
            if self.flag_gaps:
                inputs[:, start + 1] = missing
        return inputs


@dataclass(frozen=True)
class Network:
    """`weights[i]` is (outputs, inputs). The last layer gives one logit a class."""

    kind: ClassVar[str] = "network"

    inputs: NetworkInputs
    weights: list[np.ndarray]
    biases: list[np.ndarray]
    activation: Literal["silu", "relu"] = "silu"

    def logits(self, values: np.ndarray) -> np.ndarray:
        """(rows, classes). Sums in double precision keep a row's answer the same in a batch of any size."""
        blocks = np.split(self.inputs(values), range(ROWS_IN_CACHE, len(values), ROWS_IN_CACHE))
        return np.concatenate([self._forward(block.astype(float)) for block in blocks])

    @cached_property
    def _layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(w.astype(float).T, b.astype(float)) for w, b in zip(self.weights, self.biases, strict=True)]

    def _forward(self, hidden: np.ndarray) -> np.ndarray:
        """In place, since new arrays would cost more than the arithmetic."""
        for weight, bias in self._layers[:-1]:
            hidden = hidden @ weight
            hidden += bias
            if self.activation == "relu":
                np.maximum(hidden, 0, out=hidden)
                continue
            # x / (1 + exp(-x)). In single precision, in which it was trained, this takes a third of the time.
            half = hidden.astype(np.float32)
            half *= 0.5
            gate = np.tanh(half)
            gate *= half
            np.add(gate, half, out=hidden)
        weight, bias = self._layers[-1]
        return hidden @ weight + bias

    def save(self, folder: Path) -> None:
        inputs = {name: getattr(self.inputs, name) for name in ("codes", "knots", "positions", "flag_gaps")}
        write_manifest(folder, self.kind, 1, {"inputs": inputs, "activation": self.activation})
        np.savez(folder / "weights.npz", *self.weights)
        np.savez(folder / "biases.npz", *self.biases)

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_manifest(folder, cls.kind, 1)
        with np.load(folder / "weights.npz") as weights, np.load(folder / "biases.npz") as biases:
            layers = list(weights.values()), list(biases.values())
        return cls(NetworkInputs(**stored["inputs"]), *layers, stored["activation"])
