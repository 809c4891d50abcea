"""Logistic regression, which small or noisy tables often favour. It is kept as a network of one layer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from dagan_core.data.datasets import Source
from dagan_core.learners.groups import Group, GroupWeights, join
from dagan_core.learners.inputs import fit_inputs
from dagan_core.learners.validation import Tuning
from dagan_core.scoring.network import Network


@dataclass(frozen=True)
class Linear:
    penalty: float = 6.0  # on squared weights, against the summed loss of the source's rows

    def fit(
        self, source: Source, groups: list[Group], attention: GroupWeights, seed: int, report: Callable[[float], None]
    ) -> tuple[Network, float]:
        """The model and its tuning loss. The groups count by their shares, whatever the objective."""
        training, tuning = join([group.training for group in groups]), Tuning(groups)
        inputs, sizes = fit_inputs(training.values, source.encoding.codes), [len(group.training) for group in groups]
        # Every class must have an output, even one that the sampled copies lack; a light, blank row each ensures it.
        features = np.r_[inputs(training.values), np.zeros((source.classes, inputs.width), np.float32)]
        labels = np.r_[training.labels, np.arange(source.classes)]
        weights = np.r_[
            np.repeat(attention.shares / sizes, sizes) * source.training.sum(), np.full(source.classes, 0.1)
        ]
        fitted = LogisticRegression(C=1 / self.penalty, tol=1e-3, max_iter=500).fit(features, labels, weights)
        weight, bias = np.zeros((source.classes, inputs.width)), np.zeros(source.classes)
        weight[-len(fitted.coef_) :], bias[-len(fitted.coef_) :] = fitted.coef_, fitted.intercept_
        network = Network(inputs, [weight], [bias])
        report(1.0)
        return network, attention.judge(tuning.group_losses(network.logits(tuning.values))) if tuning.enough else 0.0
