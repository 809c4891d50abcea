"""How a model is adapted. Defined once, for the Python API, the command line, the config file and the flow."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Method = Literal["dagan", "paper"]
Effort = Literal["fast", "default", "best"]
Device = Literal["auto", "cpu", "cuda"]
Objective = Literal["erm", "gdro", "excess"]


class MethodSettings(BaseModel):
    """How the generators and the classifier are trained."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    method: Method = Field("dagan", description="`dagan`, or `paper` for the publication as written.")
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
