"""Training a denoiser by hiding cells that are known, and asking it for those that are not."""

import time
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dagan_core.imputation.layout import Inputs, Layout
from dagan_core.imputation.members.denoiser import Batch, Denoiser
from dagan_core.imputation.members.network import NetworkHyperparameters, Networks
from dagan_core.imputation.problem import MOST_PASSES, Estimates, Fit, Problem, Wanted
from dagan_core.neural.optimiser import Soap, one_cycle
from dagan_core.neural.runtime import integers, seeded, uniform, work_alone

# The numbers in this module were tuned on the imputation benchmark.
BATCH, TEXT_MASK_SCALE = 512, 0.3  # text is hidden less often than other cells
STEPS_SCALE, STEPS = 0.33, (60, 4_000)  # steps grow as columns times sqrt(rows), within these limits
CHECKS = 8  # of the held-out loss, where an early state may be the best


def fit_networks(problem: Problem, design: NetworkHyperparameters) -> Fit:
    """Under a time limit, training is shortened to fit."""
    work_alone()
    states = []
    passes = min(len(problem.layout.outputs), MOST_PASSES)
    validation_steps = passes * (problem.fold >= 0).sum() / BATCH  # at most as costly as this many steps
    for fold in range(problem.folds):
        seconds = 0.9 * problem.deadline.left / (problem.folds - fold)
        states.append(_train(problem, fold, design, seconds, validation_steps))
    models = [partial(estimate, restore(problem.layout, design, state)) for state in states]
    return Fit(Networks(design, states), problem.validate(models, problem.layout.outputs))


def restore(layout: Layout, design: NetworkHyperparameters, state: dict[str, np.ndarray]) -> Denoiser:
    """In double precision, which keeps a row's answer the same in a batch of any size."""
    denoiser = Denoiser(layout, design.width, design.depth, seeded(0))
    denoiser.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
    return denoiser.double().requires_grad_(False)


def estimate(denoiser: Denoiser, inputs: Inputs, wanted: Wanted) -> Estimates:
    shown = ~np.isnan(inputs.values)
    shown[:, inputs.layout.texts] = inputs.observed[:, inputs.layout.texts]
    hidden = denoiser(denoiser.read(inputs), torch.from_numpy(shown))
    (means, log_variances), heads = denoiser.moments(hidden), denoiser.category_heads()
    estimates = {}
    for column, rows in wanted.items():
        if column in heads:
            found = F.linear(hidden[rows], *heads[column]).softmax(1)
        else:
            place = denoiser.numbers.index(column)
            found = torch.stack([means[rows, place], (log_variances[rows, place] / 2).exp()], 1)
        estimates[column] = found.numpy()[None]
    return estimates


def _train(
    problem: Problem, fold: int, design: NetworkHyperparameters, seconds: float, steps_after: float
) -> dict[str, np.ndarray]:
    layout, random, begun = problem.layout, seeded([problem.seed, fold]), time.monotonic()
    denoiser = Denoiser(layout, design.width, design.depth, random)
    rows, everything = torch.from_numpy(np.flatnonzero(problem.fold != fold)), denoiser.read(problem.inputs)
    observed, weights = torch.tensor(problem.inputs.observed), torch.tensor(problem.weights, dtype=torch.float32)
    readable, outputs = torch.from_numpy(layout.readable), torch.zeros(len(layout.columns))
    outputs[layout.outputs] = 1
    # The inputs are estimated too, at a lower weight: that keeps the network from learning rows by heart.
    emphasis = outputs + (1 - outputs) * min(1, 2 * len(layout.outputs) / len(layout.columns))
    mask_scales = torch.ones(len(layout.columns))
    mask_scales[layout.texts] = TEXT_MASK_SCALE

    def draw(chosen: Tensor) -> tuple[Batch, Tensor, Tensor]:
        rates = design.hiding * (0.2 + 1.6 * uniform((len(chosen), 1), random)) * mask_scales
        rates = torch.maximum(rates, outputs / (1 + len(layout.outputs) / 2))
        hidden = uniform((len(chosen), len(outputs)), random) < rates
        shown = observed[chosen] & readable & ~hidden
        return everything.take(chosen), shown, (observed[chosen] & ~shown) * weights[chosen, None]

    batch, shown, asked = draw(torch.from_numpy(np.flatnonzero(problem.fold == fold)[:2_000]))
    size = min(BATCH, max(64, len(rows) // 2))
    usual_steps = np.clip(STEPS_SCALE * len(rows) ** 0.5 * np.clip(len(layout.columns), 8, 20), *STEPS)
    steps = max(20, int(design.length * usual_steps))
    optimiser, best, checked = Soap(denoiser.parameters(), design.decay), np.inf, 0
    state: dict[str, np.ndarray] = {}
    progress, step = 0.0, 0
    while progress < 1:
        problem.deadline.check()
        step += 1
        spent = (time.monotonic() - begun) * (1 + steps_after / max(step, 50))
        progress = min(1, max(step / steps, spent / seconds))
        cells, visible, hidden = draw(rows[integers(len(rows), size, random)])
        optimiser.step(_loss(denoiser, cells, visible, hidden * emphasis), design.rate * one_cycle(progress))
        if int(progress * CHECKS) > checked:
            checked = int(progress * CHECKS)
            with torch.no_grad():
                loss = float(_loss(denoiser, batch, shown, asked * outputs, plain=True)) if len(shown) else 0.0
            if not state or loss <= best * 1.01:
                best = min(best, loss)
                state = {name: value.numpy().copy() for name, value in denoiser.state_dict().items()}
    return state


def _loss(denoiser: Denoiser, batch: Batch, shown: Tensor, asked: Tensor, plain: bool = False) -> Tensor:
    """The mean loss over cells, weighted by (rows, columns) `asked`. `plain` scores numbers by squared error.

    Numbers are trained by the beta-NLL of Seitzer et al. (2022): between squared error, which neglects the columns
    that could be nearly exact, and the likelihood, which neglects the hard cells.
    """
    hidden = denoiser(batch, shown)
    means, log_variances = denoiser.moments(hidden)
    losses = (means - batch.numbers) ** 2
    if not plain:
        losses = (losses * (-log_variances).exp() + log_variances) * (log_variances.detach() / 2).exp()
    total = (losses * asked[:, denoiser.numbers]).sum()
    for place, (column, head) in enumerate(denoiser.category_heads().items()):
        rows = asked[:, column].nonzero()[:, 0]
        logits = F.linear(hidden.index_select(0, rows), *head)
        total = total + F.cross_entropy(logits, batch.classes[rows, place], reduction="none") @ asked[rows, column]
    return total / asked.sum().clamp(min=1e-6)
