"""Which models a table gets, and the random search over their settings."""

import sys
import time
import warnings
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from dagan_core.fitting.cores import run_together
from dagan_core.imputation.blend import held_out_loss
from dagan_core.imputation.deadline import OutOfTime
from dagan_core.imputation.filling import ImputationWarning
from dagan_core.imputation.layout import Inputs
from dagan_core.imputation.members.baseline import fit_baseline
from dagan_core.imputation.members.boosting import BoostingDesign
from dagan_core.imputation.members.mixture import MOST_NUMBERS, MixtureDesign, fit_mixtures
from dagan_core.imputation.members.network import NetworkDesign
from dagan_core.imputation.members.stack import StackDesign, fit_stack
from dagan_core.imputation.problem import Fit, Problem
from dagan_core.settings import Effort

ModelName = Literal["mixture", "linear", "trees", "network"]
Design = MixtureDesign | StackDesign | NetworkDesign

SMALL_TABLE = 2_000  # rows; up to here everything is cross-validated
MOST_CROSS_VALIDATED = 30_000
FEWEST_ROWS_FOR_A_NETWORK = 50
FEW_COLUMNS = 4
MOST_SCORES = 50_000_000  # rows times classes, for one column's linear model
SECONDS_TO_IMPORT_TORCH = 4
TRIALS_KEPT = 2  # of each kind of model, beside the default


@dataclass(frozen=True)
class Trial:
    """One kind of model with one design, and the output columns that it covers."""

    design: Design
    columns: list[int]

    @property
    def name(self) -> ModelName:
        if isinstance(self.design, StackDesign):
            return "trees" if self.design.trees else "linear"
        return "mixture" if isinstance(self.design, MixtureDesign) else "network"

    def jobs(self, problem: Problem) -> list[Callable[[], Fit]]:
        if isinstance(self.design, StackDesign):
            return [partial(fit_stack, problem, column, self.design) for column in self.columns]
        if isinstance(self.design, MixtureDesign):
            return [partial(fit_mixtures, problem, self.columns, self.design)]
        return [partial(_fit_networks, problem, self.design)]


def plan(inputs: Inputs, models: Collection[ModelName] | None, effort: Effort) -> list[Trial]:
    """The first trials, cheapest first. Without `models`, those that repay their time on a table like this."""
    layout, small, fast = inputs.layout, len(inputs) <= SMALL_TABLE, effort == "fast"
    if len(inputs) < 3:
        return []
    numbers = [j for j in layout.outputs if j in layout.scales and 1 < len(layout.scales) <= MOST_NUMBERS]
    stacked = [j for j in layout.outputs if layout.classes[j] != 1 and layout.classes[j] * len(inputs) <= MOST_SCORES]
    if models is None:
        stacked = _worth_a_stack(inputs, stacked)
        models = ["mixture", "trees", "network"] if _needs_network(inputs, numbers, stacked) else ["mixture", "trees"]
    trials = [
        Trial(MixtureDesign(1 if not small else 4 if fast else 64), numbers),
        Trial(StackDesign(trees=BoostingDesign() if "trees" in models else None), stacked),
        Trial(NetworkDesign(length=0.4 if fast else 1), layout.outputs),
    ]
    return [trial for trial in trials if trial.columns and trial.name in models]


def _worth_a_stack(inputs: Inputs, columns: list[int]) -> list[int]:
    """Models of its own cost time for each column, where one network serves them all."""
    few = FEW_COLUMNS * (2 if len(inputs) <= SMALL_TABLE else 1)
    if len(columns) <= few or len(inputs) < FEWEST_ROWS_FOR_A_NETWORK:
        return columns
    gappy = [column for column in columns if not inputs.observed[:, column].all()] or columns
    return gappy if inputs.layout.texts or len(gappy) <= FEW_COLUMNS else []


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


def choose_held_share(rows: int, trials: list[Trial], exact: bool) -> float | None:
    """None where cross-validation is affordable. A precision that is promised takes more cells to show."""
    has_network = any(trial.name == "network" for trial in trials)
    return None if rows <= (SMALL_TABLE if has_network else MOST_CROSS_VALIDATED) else 0.2 if exact else 0.1


def search(problem: Problem, trials: list[Trial], varied: list[Trial]) -> tuple[list[Fit], list[dict[str, Any]]]:
    """The fits to blend, and a record of each trial.

    `trials` come first, so that a search cut short is no worse than none. Random designs for `varied` follow until time
    is up.
    """
    baseline, random = fit_baseline(problem), np.random.default_rng(problem.seed)
    records: list[dict[str, Any]] = []

    def run(batch: list[Trial]) -> list[tuple[float, list[Fit]]]:
        jobs = [trial.jobs(problem) for trial in batch]
        results = iter(run_together(partial(_attempt, job, problem) for each in jobs for job in each))
        outcomes = []
        for trial, each in zip(batch, jobs, strict=True):
            attempts = [next(results) for _ in each]
            fits = [fit for fit, _ in attempts if fit]
            loss = _relative_loss(problem, fits, baseline) if len(fits) == len(each) else np.inf
            seconds = round(sum(seconds for _, seconds in attempts), 2)
            records.append({"model": trial.name, "settings": asdict(trial.design), "loss": loss, "seconds": seconds})
            outcomes.append((loss, fits))
        return outcomes

    first = run(trials)
    if late := [trial.name for trial, (loss, _) in zip(trials, first, strict=True) if np.isinf(loss)]:
        message = f"The time limit ended before these models were finished: {', '.join(late)}. Fills may be poorer."
        warnings.warn(message, ImputationWarning, stacklevel=4)
    leaders: list[list[tuple[float, list[Fit]]]] = [[] for _ in varied]
    while varied and problem.deadline.left > 0:
        drawn = run([Trial(trial.design.vary(random), trial.columns) for trial in varied])
        for kept, outcome in zip(leaders, drawn, strict=True):
            kept[:] = sorted([*kept, outcome], key=lambda each: each[0])[:TRIALS_KEPT]
    outcomes = [*first, *(outcome for kept in leaders for outcome in kept)]
    finished = [record for record in records if np.isfinite(record["loss"])]
    return [baseline, *(fit for _, fits in outcomes for fit in fits)], finished


def _attempt(job: Callable[[], Fit], problem: Problem) -> tuple[Fit | None, float]:
    begun = time.monotonic()
    try:
        problem.deadline.check()
        return job(), time.monotonic() - begun
    except OutOfTime:
        return None, time.monotonic() - begun


def _fit_networks(problem: Problem, design: NetworkDesign) -> Fit:
    if "torch" not in sys.modules and problem.deadline.left < SECONDS_TO_IMPORT_TORCH:
        raise OutOfTime  # an import cannot be interrupted
    from dagan_core.imputation.members.denoising import fit_networks

    return fit_networks(problem, design)


def _relative_loss(problem: Problem, fits: list[Fit], baseline: Fit) -> float:
    """The mean over columns of the held-out loss, as a share of the mean's or the mode's."""
    losses = [(held_out_loss(problem, f, j), held_out_loss(problem, baseline, j)) for f in fits for j in f.held]
    return float(np.mean([(own + 1e-9) / (usual + 1e-9) for own, usual in losses]))
