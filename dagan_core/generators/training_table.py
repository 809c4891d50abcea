"""The table that one pair of generators learns from, and their warm starts by maximum likelihood."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dagan_core.data.datasets import Source, Target
from dagan_core.generators.data_generator.gibbs import Chain
from dagan_core.generators.data_generator.mixture import Mixture
from dagan_core.generators.data_generator.mixture_ensemble import Mixtures, fit_mixture
from dagan_core.generators.data_generator.network import Completion, MaskedNetwork, train_masked
from dagan_core.generators.encoding.blocks import Layout, order_continuous
from dagan_core.generators.encoding.levels import MISSING, Codec
from dagan_core.generators.encoding.tokens import Tokens
from dagan_core.generators.label_leak import Evidence, weigh
from dagan_core.generators.mask_generator import MaskGenerator
from dagan_core.generators.mnar import Selection
from dagan_core.generators.plan import Plan
from dagan_core.generators.trained import CPU, DataGenerator
from dagan_core.neural.runtime import choose_device, seeded
from dagan_core.settings import BUDGETS, MethodSettings
from dagan_core.task import UNLABELLED

EVIDENCE_SWEEPS = 16  # draws behind each validation row's probabilities
WIDEST_UNSAMPLED = 150  # columns; a time limit: wider tables give fewer rows


@dataclass(frozen=True)
class WarmStart:
    data: DataGenerator
    completed: Tensor  # (starts, rows, width)
    proba: Tensor  # (starts, validation rows, classes)
    curve: list[tuple[int, float]]


class TrainingTable:
    """A sample of the source and one of the target, stacked as one table of cells."""

    def __init__(self, source: Source, target: Target, plan: Plan, settings: MethodSettings) -> None:
        self.plan, self.budget = plan, BUDGETS[settings.effort if plan.same_people else "fast"]
        self.seed, self.classes = settings.seed, source.task.classes
        random, labels = np.random.default_rng(self.seed), source.task.strata(source.labels, source.parts.training)
        most = min(self.budget.generator_rows, self.budget.generator_rows * WIDEST_UNSAMPLED // source.values.shape[1])
        self.sampled = _sample_every_class(labels, most, random)
        target_values = target.values[random.permutation(len(target.values))[:most]]
        values, rows = np.concatenate([source.values[self.sampled], target_values]), len(self.sampled)
        self.codec = Codec.fit(values, source.encoding.codes)
        cells = self.codec.encode(values)
        self.selection = Selection.fit(self.codec, cells[:rows], cells[rows:], settings.selection and plan.same_people)
        self.order = order_continuous(self.codec, self.selection, cells)
        self.device = choose_device(settings, cells.size)
        self.layout, self.tokens = self._arrange(CPU)
        self.cells, self.domains = torch.tensor(cells), (torch.arange(len(cells)) >= rows).long()
        self.labels = torch.tensor(np.r_[labels[self.sampled], np.full(len(target_values), UNLABELLED)])
        self.has_missing = torch.tensor(np.isnan(source.values).any(0) | np.isnan(target_values).any(0))
        self.validation = np.flatnonzero(source.parts.validation[self.sampled])
        self.validation_labels = source.task.strata(source.labels, source.labelled)[self.sampled[self.validation]]
        self.frequencies = source.task.shares(labels[source.parts.training])

    def tensors(self, device: torch.device = CPU) -> tuple[Tensor, Tensor, Tensor]:
        """(rows, width) cells; (rows,) domains, 0 for the source; and the (rows,) labels that may be trained on."""
        return self.cells.to(device), self.domains.to(device), self.labels.to(device)

    def source_part(self, completed: Tensor) -> np.ndarray:
        """The source's rows of (starts, rows, width) completed cells, in the form that is stored."""
        return completed[:, : len(self.sampled)].numpy().astype(np.uint8)

    def start_network(self, tick: Callable[[], None]) -> WarmStart:
        random = seeded([self.seed, 0], self.device)
        network = MaskedNetwork(*self._arrange(self.device), self.has_missing.to(self.device), self.classes, random)
        cells, domains, labels = self.tensors(self.device)
        network.start_from(cells, labels)
        completion = Completion(network, cells, domains, labels, random)
        curve = train_masked(completion, min(self.budget.masked_steps, 100 + len(self.cells) // 8), tick)
        data = MaskedNetwork.from_tensors(network.to_tensors(), self.layout, self.tokens)
        return self._finish(data, completion.cells.cpu(), curve)

    def start_mixture(self, number: int, tick: Callable[[], None]) -> WarmStart:
        random = seeded([self.seed, 1, number], self.device)
        chain = Chain(self._arrange(self.device)[0], *self.tensors(self.device), random)
        mixture, curve = fit_mixture(chain, self.classes, self.budget, tick)
        data = Mixtures(self.layout, [Mixture.from_tensors(mixture.to_tensors())])
        return self._finish(data, chain.completed(mixture).cpu(), curve)

    def weigh(self, start: WarmStart) -> Evidence:
        return weigh(start.proba.mean(0).double().numpy(), self.validation_labels, self.frequencies)

    def fit_masks(self, completed: Tensor, domain: int) -> tuple[MaskGenerator, list[tuple[int, float]]]:
        rows, random = self.domains == domain, seeded([self.seed, 2])
        missing = self.cells[rows] == MISSING
        return MaskGenerator.fit(self.tokens, completed[:, rows], missing, self.budget.mask_steps, random)

    def _arrange(self, device: torch.device) -> tuple[Layout, Tokens]:
        return Layout(self.codec, self.selection, self.order, device), Tokens(self.codec, self.selection, device)

    def _finish(self, data: DataGenerator, completed: Tensor, curve: list[tuple[int, float]]) -> WarmStart:
        rows, proba = self.validation, torch.zeros(0, self.classes)
        if len(rows):
            random = seeded([self.seed, 3])
            proba = data.complete(self.cells[rows], self.labels[rows], completed[rows], EVIDENCE_SWEEPS, 0, random)[1]
        return WarmStart(data, completed[None], proba[None], curve)


def _sample_every_class(labels: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """About `count` row numbers in order, with at least one of each label."""
    shuffled = random.permutation(len(labels))
    return np.union1d(shuffled[:count], shuffled[np.unique(labels[shuffled], return_index=True)[1]])
