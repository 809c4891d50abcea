"""How an imputer is trained. Defined once, for the Python API, the command line and the flow."""

from pydantic import BaseModel, ConfigDict, Field

from dagan_core.settings import Effort


class ImputerSettings(BaseModel):
    """Which gaps are filled, and how hard the imputer tries."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    columns: list[str] = Field([], title="Columns to fill", description="If empty, every column with gaps.")
    inputs: list[str] = Field([], title="Columns to read", description="If empty, all.")
    min_precision: float = Field(
        0,
        ge=0,
        le=1,
        title="Minimum precision",
        description="Fill a category only where this share of fills is right on unseen rows. 0 fills every gap.",
    )
    correct_label_shift: bool = Field(
        False, title="Correct label shift", description="Allow for another mix of classes in the rows with gaps."
    )
    effort: Effort = Field("default", description="`fast` trains less. `best` searches settings until the time limit.")
    time_limit: float = Field(
        0, ge=0, allow_inf_nan=False, description="Seconds for fitting. 0 is no limit, or 300 for effort `best`."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed and table give the same fills.")
