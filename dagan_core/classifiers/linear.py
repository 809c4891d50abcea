"""Logistic regression, which small or noisy tables often favour. It is kept as a network of one layer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from dagan_core.classifiers.groups import Attention, Group, join
from dagan_core.classifiers.inputs import fit_inputs
from dagan_core.classifiers.tuning import Tuning
from dagan_core.datasets import Source
from dagan_core.scoring.network import Network

ITERATIONS = 40


@dataclass(frozen=True)
class Linear:
    penalty: float = 8.0  # nats for a weight of 1, against the loss of all source rows

    def fit(
        self, source: Source, groups: list[Group], attention: Attention, seed: int, report: Callable[[float], None]
    ) -> tuple[Network, float]:
        """The model and its tuning loss. The groups count by their shares, whatever the objective."""
        training, tuning = join([group.training for group in groups]), Tuning(groups)
        inputs, sizes = fit_inputs(training.values, source.encoding.codes), [len(group.training) for group in groups]
        features, labels = torch.from_numpy(inputs(training.values)), torch.from_numpy(training.labels)
        shares = torch.from_numpy(np.repeat(attention.shares / sizes, sizes)).float()
        weight = torch.zeros(source.classes, inputs.width, requires_grad=True)
        bias = torch.zeros(source.classes, requires_grad=True)
        optimiser = torch.optim.LBFGS([weight, bias], max_iter=ITERATIONS, history_size=8, line_search_fn="strong_wolfe")

        def loss() -> torch.Tensor:
            optimiser.zero_grad()
            fit = F.cross_entropy(F.linear(features, weight, bias), labels, reduction="none") @ shares
            total = fit + self.penalty * weight.square().sum() / int(source.training.sum())
            total.backward()
            return total

        optimiser.step(loss)
        report(1.0)
        network = Network(inputs, [weight.detach().numpy()], [bias.detach().numpy()])
        return network, attention.judge(tuning.group_losses(network.logits(tuning.values))) if tuning.enough else 0.0
