"""How a model is adapted. Defined once, for the Python API, the command line, the config file and the flow."""

from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dagan_core.scoring.errors import InputError

Method = Literal["dagan", "paper"]
Effort = Literal["fast", "default", "best"]
Device = Literal["auto", "cpu", "cuda"]
Objective = Literal["erm", "gdro", "excess"]
M = TypeVar("M", bound=BaseModel)


def checked(kind: type[M], values: Any, where: str = "") -> M:
    """Validate settings. Faults become one `InputError`, worded for a person and starting with `where`."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = (
            f"`{'.'.join(map(str, fault['loc']))}`: " * bool(fault["loc"])
            + ("there is no such setting" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()
        )
        raise InputError(where + "; ".join(faults).replace("Value error, ", "").rstrip(".") + ".") from None


class MethodSettings(BaseModel):
    """How the generators and the classifier are trained."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    method: Method = Field("dagan", description="`dagan`, or `paper` for the paper as written.")
    effort: Effort = Field("default", description="`fast` trains less. `best` searches settings within `time_limit`.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed and inputs give the same model.")
    device: Device = Field("auto", description="`auto` uses a GPU when there is one and the table is large.")
    time_limit: float = Field(300, gt=0, description="Seconds that effort `best` may spend searching.")
    objective: Objective = Field(
        "erm",
        description="With several targets, minimise their mean loss (`erm`), the largest (`gdro`), or the largest "
        "in excess of what a model for that target alone reaches (`excess`).",
    )
    selection: bool = Field(True, description="Allow for gaps that depend on the missing value itself.")
    adversarial: bool = Field(True, description="Refine the generators against their critics after the warm start.")
    coupling: bool = Field(True, description="When re-masking, keep the source's real cells where the rates allow.")
    data_generator: Literal["lstm", "mlp"] = Field("lstm", description="The data generator of the method `paper`.")

    def for_each_model(self, sites: int) -> "MethodSettings":
        """The settings for one site's model or the general one, among which several sites divide the time limit."""
        return self.model_copy(update={"time_limit": self.time_limit / (sites + 1)}) if sites > 1 else self


@dataclass(frozen=True)
class EffortBudget:
    """The most that each stage trains at one effort. Small tables use less, and what stops improving stops early."""

    generator_rows: int  # sampled from each of the two tables
    masked_steps: int  # of the data generator's network
    chains: int  # mixtures, each from its own start
    sweeps: int  # of stochastic EM, in each chain
    components: int  # of each mixture, for a few classes
    mask_steps: int
    adversarial_steps: int
    copies: int  # of the source, for each target
    tree_rows: int  # of those copies, for all targets together, unless the source itself has more
    trees: int  # in one booster
    tree_rate: float
    network_steps: int
    network_width: int


# Tuned on the shift benchmark: the injected and real cases of docs/benchmarks.md.
_FAST_DEFAULT_BEST: dict[str, tuple[Any, Any, Any]] = {
    "generator_rows": (6_000, 10_000, 20_000),
    "masked_steps": (100, 300, 1_500),
    "chains": (2, 4, 12),
    "sweeps": (30, 56, 150),
    "components": (48, 96, 128),
    "mask_steps": (80, 120, 600),
    "adversarial_steps": (0, 150, 400),
    "copies": (4, 6, 12),
    "tree_rows": (12_000, 24_000, 64_000),
    "trees": (260, 1_000, 3_000),
    "tree_rate": (0.2, 0.1, 0.06),
    "network_steps": (350, 1_200, 4_000),
    "network_width": (96, 128, 192),
}
BUDGETS: dict[Effort, EffortBudget] = {
    effort: EffortBudget(**{name: values[at] for name, values in _FAST_DEFAULT_BEST.items()})
    for at, effort in enumerate(get_args(Effort))
}
