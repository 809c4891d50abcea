"""GAIN (Yoon, Jordon and van der Schaar, 2018), with the usual settings. It has no maintained package."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from benchmarks.cases import Problem
from benchmarks.peers import Stack, classify
from benchmarks.scores import Answer
from dagan_core.neural.layers import perceptron

STEPS, BATCH, HINT_RATE, RECONSTRUCTION_WEIGHT = 10_000, 128, 0.9, 100


def impute_and_classify(problem: Problem, seed: int) -> Answer:
    """Fitted on source and target rows."""
    stack = Stack.of(problem)
    return classify(stack, impute(stack.values, stack.queries.start, seed), problem.labels, seed)


def impute(values: np.ndarray, training_rows: int, seed: int) -> np.ndarray:
    """Fill the NaNs of `values` (rows, columns), learning from its first `training_rows` rows."""
    rng = torch.Generator().manual_seed(seed)
    low = np.nanmin(values[:training_rows], axis=0)
    span = np.nanmax(values[:training_rows], axis=0) - low + 1e-6
    scaled = torch.tensor((values - low) / span, dtype=torch.float32)
    width = values.shape[1]
    generator, critic = (perceptron([2 * width, width, width, width], rng, nn.ReLU) for _ in range(2))
    generator_steps, critic_steps = (torch.optim.Adam(net.parameters(), fused=True) for net in (generator, critic))

    def guess(rows: Tensor) -> Tensor:
        noisy = torch.where(rows.isnan(), 0.01 * torch.rand(rows.shape, generator=rng), rows)
        return generator(torch.cat([noisy, (~rows.isnan()).float()], 1)).sigmoid()

    for _ in range(STEPS):
        rows = scaled[torch.randint(training_rows, (BATCH,), generator=rng)]
        observed = (~rows.isnan()).float()
        hint = observed * (torch.rand(rows.shape, generator=rng) < HINT_RATE)
        guessed = guess(rows)
        shown = torch.cat([torch.where(rows.isnan(), guessed, rows), hint], 1)

        critic_steps.zero_grad()
        binary_cross_entropy_with_logits(critic(shown.detach()), observed).backward()
        critic_steps.step()

        detected = -((1 - observed) * logsigmoid(critic(shown))).mean()
        error = (observed * (guessed - rows.nan_to_num()) ** 2).mean() / observed.mean().clamp(min=1e-6)
        generator_steps.zero_grad()
        (detected + RECONSTRUCTION_WEIGHT * error).backward(inputs=list(generator.parameters()))
        generator_steps.step()

    with torch.no_grad():
        return np.where(np.isnan(values), guess(scaled).numpy() * span + low, values)
