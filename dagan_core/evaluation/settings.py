"""What the gate tolerates."""

from pydantic import BaseModel, ConfigDict, Field


class GateSettings(BaseModel):
    """How much a candidate that is better overall may lose in one place."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    max_target_loss: float = Field(
        0.02,
        ge=0,
        title="Most that one target may lose",
        description="Keep the champion if any target's log-loss is surely higher by more than this share (0.02 is 2%).",
    )
    max_source_loss: float = Field(
        0.5,
        ge=0,
        title="Most that the source may lose",
        description="The same for the source's own held-out rows. Lower it if the model also serves the source.",
    )
