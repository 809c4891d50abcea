"""Logistic regression, which small or noisy tables often favour. It is kept as a network of one layer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from dagan_core.data.datasets import Source
from dagan_core.learners.groups import Group, GroupWeights, join
from dagan_core.learners.inputs import fit_inputs
from dagan_core.learners.validation import ValidationRows
from dagan_core.scoring.network import Network


@dataclass(frozen=True)
class Linear:
    penalty: float = 6.0  # on squared weights, against the source's summed loss; tuned on the shift benchmark

    def fit(
        self, source: Source, groups: list[Group], weighting: GroupWeights, seed: int, report: Callable[[float], None]
    ) -> tuple[Network, float]:
        """The model and its validation loss. The groups count by their shares, whatever the objective."""
        training, validation = join([group.training for group in groups]), ValidationRows(groups, source.task)
        classes = source.task.classes
        inputs, sizes = (
            fit_inputs(join([group.one_copy for group in groups]).values, source.encoding.codes),
            [len(group.training) for group in groups],
        )
        # Every class must have an output, even one that the sampled copies lack; a light, blank row each ensures it.
        features = np.r_[inputs(training.values), np.zeros((classes, inputs.width), np.float32)]
        labels = np.r_[training.labels, np.arange(classes)]
        weights = np.r_[np.repeat(weighting.shares / sizes, sizes) * source.parts.training.sum(), np.full(classes, 0.1)]
        fitted = LogisticRegression(C=1 / self.penalty, tol=1e-3, max_iter=500).fit(features, labels, weights)
        weight, bias = np.zeros((classes, inputs.width)), np.zeros(classes)
        weight[-len(fitted.coef_) :], bias[-len(fitted.coef_) :] = fitted.coef_, fitted.intercept_
        network = Network(inputs, [weight], [bias])
        report(1.0)
        return network, validation.loss(network, weighting)
