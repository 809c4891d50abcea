"""Which models a table gets, and the random search over their settings."""

import sys
import time
import warnings
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import count
from typing import Any, Literal

import numpy as np

from dagan_core.fitting.cores import run_together
from dagan_core.fitting.deadline import OutOfTime
from dagan_core.fitting.search import RandomSearch, Trial
from dagan_core.imputation.blend import holdout_loss
from dagan_core.imputation.filling import ImputationWarning
from dagan_core.imputation.layout import Inputs
from dagan_core.imputation.members.baseline import fit_baseline
from dagan_core.imputation.members.boosting import BoostingHyperparameters
from dagan_core.imputation.members.mixture import MOST_NUMBERS, MixtureHyperparameters, fit_mixtures
from dagan_core.imputation.members.network import NetworkHyperparameters
from dagan_core.imputation.members.stack import StackHyperparameters, fit_stack
from dagan_core.imputation.problem import Fit, Problem
from dagan_core.settings import Effort

ModelName = Literal["mixture", "linear", "trees", "network"]
Hyperparameters = MixtureHyperparameters | StackHyperparameters | NetworkHyperparameters

# The limits on rows and columns trade time for accuracy, and were tuned on the imputation benchmark.
SMALL_TABLE = 2_000  # rows; up to here everything is cross-validated
MOST_CROSS_VALIDATED = 30_000
FEWEST_ROWS_FOR_A_NETWORK = 50
FEW_COLUMNS, FEW_NUMBERS = 4, 20
MOST_SCORES = 50_000_000  # a memory limit: rows times classes, for one column's linear model
SECONDS_TO_IMPORT_TORCH = 4
TRIALS_KEPT = 2  # of each kind of model, beside the default


@dataclass(frozen=True)
class ModelPlan:
    """One kind of model with one design, and the output columns that it covers."""

    design: Hyperparameters
    columns: list[int]

    @property
    def name(self) -> ModelName:
        if isinstance(self.design, StackHyperparameters):
            return "trees" if self.design.trees else "linear"
        return "mixture" if isinstance(self.design, MixtureHyperparameters) else "network"

    def jobs(self, problem: Problem) -> list[Callable[[], Fit]]:
        if isinstance(self.design, StackHyperparameters):
            return [partial(fit_stack, problem, column, self.design) for column in self.columns]
        if isinstance(self.design, MixtureHyperparameters):
            return [partial(fit_mixtures, problem, self.columns, self.design)]
        return [partial(_fit_networks, problem, self.design)]


def plan(inputs: Inputs, models: Collection[ModelName] | None, effort: Effort) -> list[ModelPlan]:
    """The first models, cheapest first. Without `models`, those that repay their time on a table like this."""
    layout, fast = inputs.layout, effort == "fast"
    if len(inputs) < 3:
        return []
    numbers = [j for j in layout.outputs if j in layout.scales and 1 < len(layout.scales) <= MOST_NUMBERS]
    stacked = [j for j in layout.outputs if layout.classes[j] != 1 and layout.classes[j] * len(inputs) <= MOST_SCORES]
    if models is None:
        stacked = _worth_a_stack(inputs, stacked)
        models = ["mixture", "trees", "network"] if _needs_network(inputs, numbers, stacked) else ["mixture", "trees"]
    plans = [
        ModelPlan(MixtureHyperparameters(_most_components(inputs, fast)), numbers),
        ModelPlan(StackHyperparameters(trees=BoostingHyperparameters() if "trees" in models else None), stacked),
        ModelPlan(NetworkHyperparameters(length=0.4 if fast else 1), layout.outputs),
    ]
    return [model for model in plans if model.columns and model.name in models]


def _most_components(inputs: Inputs, fast: bool) -> int:
    """A component's cost grows with the rows, and with the cube of a row's gaps."""
    if len(inputs) <= SMALL_TABLE:
        return 4 if fast else 64
    return 16 if len(inputs.layout.scales) <= FEW_NUMBERS and len(inputs) <= MOST_CROSS_VALIDATED and not fast else 1


def _worth_a_stack(inputs: Inputs, columns: list[int]) -> list[int]:
    """Models of its own cost time for each column, where one network serves them all."""
    few = FEW_COLUMNS * (2 if len(inputs) <= SMALL_TABLE else 1)
    if len(columns) <= few or len(inputs) < FEWEST_ROWS_FOR_A_NETWORK:
        return columns
    has_missing = [column for column in columns if not inputs.observed[:, column].all()] or columns
    return has_missing if inputs.layout.texts or len(has_missing) <= FEW_COLUMNS else []


def _needs_network(inputs: Inputs, numbers: list[int], stacked: list[int]) -> bool:
    layout = inputs.layout
    if any(feature.form == "sequence" for feature in layout.features):
        return True
    # A mixture reads numbers only, so it covers a column only where the table has nothing else.
    covered = {*stacked, *(numbers if len(layout.scales) == len(layout.columns) else [])}
    if all(column in covered or layout.classes[column] == 1 for column in layout.outputs):
        worded = {feature.position for feature in layout.features if feature.form == "sparse"} - {*layout.outputs}
        mostly_words = 2 * len(worded) > len(layout.columns) - len(layout.outputs)
        return len(inputs) > SMALL_TABLE and not layout.texts and not mostly_words
    return True


def choose_holdout_share(rows: int, plans: list[ModelPlan], exact: bool) -> float | None:
    """None where cross-validation is affordable. A precision that is promised takes more cells to show."""
    has_network = any(model.name == "network" for model in plans)
    return None if rows <= (SMALL_TABLE if has_network else MOST_CROSS_VALIDATED) else 0.2 if exact else 0.1


def search(problem: Problem, plans: list[ModelPlan], varied: list[ModelPlan]) -> tuple[list[Fit], list[dict[str, Any]]]:
    """The fits to blend, and a record of each trial.

    `plans` come first, so that a search cut short is no worse than none. Random designs for `varied` follow until time
    is up.
    """
    baseline, random = fit_baseline(problem), np.random.default_rng(problem.seed)
    found = RandomSearch[list[Fit]](problem.deadline, TRIALS_KEPT)

    def run(batch: list[ModelPlan], first_slot: int) -> None:
        jobs = [model.jobs(problem) for model in batch]
        results = iter(run_together(partial(_attempt, job, problem) for each in jobs for job in each))
        for slot, (model, each) in enumerate(zip(batch, jobs, strict=True), first_slot):
            attempts = [next(results) for _ in each]
            fits, seconds = [fit for fit, _ in attempts if fit], round(sum(seconds for _, seconds in attempts), 2)
            loss = _relative_loss(problem, fits, baseline) if len(fits) == len(each) else np.inf
            found.record(slot, Trial(model.name, asdict(model.design), loss, seconds), fits)

    run(plans, 0)
    if late := [trial.model for trial in found.trials if np.isinf(trial.loss)]:
        message = f"The time limit ended before these models were finished: {', '.join(late)}. Fills may be poorer."
        warnings.warn(message, ImputationWarning, stacklevel=4)
    if varied:
        found.run(lambda _: run([replace(m, design=m.design.vary(random)) for m in varied], len(plans)), count())
    finished = [trial._asdict() for trial in found.trials if np.isfinite(trial.loss)]
    return [baseline, *(fit for fits in found.best for fit in fits)], finished


def _attempt(job: Callable[[], Fit], problem: Problem) -> tuple[Fit | None, float]:
    begun = time.monotonic()
    try:
        problem.deadline.check()
        return job(), time.monotonic() - begun
    except OutOfTime:
        return None, time.monotonic() - begun


def _fit_networks(problem: Problem, design: NetworkHyperparameters) -> Fit:
    if "torch" not in sys.modules and problem.deadline.left < SECONDS_TO_IMPORT_TORCH:
        raise OutOfTime  # an import cannot be interrupted
    from dagan_core.imputation.members.denoising import fit_networks

    return fit_networks(problem, design)


def _relative_loss(problem: Problem, fits: list[Fit], baseline: Fit) -> float:
    """The mean over columns of the held-out loss, as a share of the mean's or the mode's."""
    losses = [(holdout_loss(problem, f, j), holdout_loss(problem, baseline, j)) for f in fits for j in f.holdout]
    return float(np.mean([(own + 1e-9) / (usual + 1e-9) for own, usual in losses]))
