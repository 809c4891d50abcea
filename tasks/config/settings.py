"""What a run is asked to do. The command line, the config file and the Prefect form all fill these models.

They are flow parameters, which anyone who reaches the Prefect server can set, so nothing here names code.
"""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from dagan_core.evaluation.settings import GateSettings
from dagan_core.scoring.errors import InputError
from dagan_core.settings import MethodSettings
from dagan_core.tables.file_settings import Text
from dagan_core.tables.passwords import detach_password
from dagan_core.tables.settings import TableSettings

# These would break `models:/<name>@champion`, or a search of the registry.
_UNFIT_IN_NAME = re.compile(r'[/\\:@?#%";\x00-\x1f]|^[.\s]+|\s+$')
_LONGEST_NAME = 200

# A path or a URL. Its password stays in this process, so that no flow parameter holds it.
Location = Annotated[str, AfterValidator(detach_password)]


def model_name_for(text: str) -> str:
    """The nearest name that the registry can hold."""
    return _UNFIT_IN_NAME.sub("_", text[:_LONGEST_NAME])


def check_model_name(name: str) -> str:
    if name != model_name_for(name):
        raise InputError(f'"{name}" cannot name a model in the registry. Use "{model_name_for(name)}".')
    return name


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class TargetLocation(Section):
    """One site's rows. Give the same name twice to join two files."""

    name: str = Field(min_length=1, title="Name", description="The site, as reports will call it: clinic_a.")
    path: Location = Field(
        min_length=1, title="Path", description="A table, or a folder of batches. No labels are needed."
    )


class LabelsLocation(TargetLocation):
    """Labels that have arrived for rows that a site has sent."""

    name: str = Field(min_length=1, title="Site", description="The target whose rows they belong to.")
    path: Location = Field(min_length=1, title="File", description="A table of the id column and the label.")


class BaseRate(Section):
    """How common a class is at a site."""

    name: str = Field(min_length=1, title="Site", description="The target that this is known of.")
    label: Text = Field(min_length=1, title="Class", description="As the source spells it: yes.")
    share: float = Field(gt=0, lt=1, title="Share", description="Of the site's rows: 0.08 is 8%.")


class InboxSettings(Section):
    """How the inbox is watched."""

    every_seconds: float = Field(30, ge=1, title="Seconds between checks", description="Read when serving starts.")
    cron: str = Field("", title="Cron schedule", description="Replaces the interval: 0 6 * * * is daily at 6:00 UTC.")
    rows: int = Field(20_000, ge=1, title="Rows for each target", description="A target's newest rows are used.")
    settle_seconds: float = Field(
        3, ge=0, title="Seconds that a file must rest", description="A file that changed more recently is not read."
    )
    silent_after_hours: float = Field(
        168, gt=0, title="Hours before a site counts as silent", description="Then dagan.target.silent is emitted."
    )


class RunSettings(Section):
    """Adapt a classifier from a labelled source table to the gaps of one or more targets."""

    source: Location = Field(
        "",
        title="Source table",
        description="The labelled training table: a path on the machine that runs the flow. "
        "If empty, the config file supplies it, and every other setting that is left at its default.",
    )
    label: str = Field("", title="Label column", description="The source's column that holds the class to predict.")
    targets: list[TargetLocation] = Field([], title="Targets", description="The sites that the model is for.")
    inbox: Location = Field(
        "", title="Inbox", description="A folder with one folder of batches for each target. Used beside any above."
    )
    labels: list[LabelsLocation] = Field([], title="Labels", description="Labels that came apart from their rows.")
    base_rates: list[BaseRate] = Field([], title="Base rates", description="How common a class is at a site, if known.")
    name: str = Field("", title="Model name", description="Its name in the registry. If empty, the label's name.")
    require_approval: bool = Field(
        False,
        title="Wait for approval",
        description="Leave a better model as challenger until a person runs dagan promote.",
    )
    suite: Location = Field(
        "", title="Expectation suite", description="An edited suite (JSON). If empty, one is derived from the source."
    )
    training: MethodSettings = Field(MethodSettings(), title="Training")
    gate: GateSettings = Field(GateSettings(), title="Promotion gate")
    table: TableSettings = Field(TableSettings(), title="Reading tables")
    watch: InboxSettings = Field(InboxSettings(), title="Watching the inbox")

    _check_name = field_validator("name")(check_model_name)

    @field_validator("targets", "labels", mode="before")
    @classmethod
    def _from_mapping(cls, targets: object) -> object:
        if isinstance(targets, dict):
            return [{"name": name, "path": path} for name, path in targets.items()]
        return targets

    @field_validator("base_rates", mode="before")
    @classmethod
    def _from_nested_mapping(cls, rates: object) -> object:
        if isinstance(rates, dict) and all(isinstance(shares, dict) for shares in rates.values()):
            return [{"name": name, "label": c, "share": share} for name in rates for c, share in rates[name].items()]
        return rates

    @property
    def model(self) -> str:
        """The registered model's name."""
        return self.name or model_name_for(self.label.strip())

    def complete(self) -> Self:
        """These settings, if they say enough for a run."""
        if not self.source:
            raise InputError("No source table is named. Give --source FILE, or `source` in the config file.")
        if not self.label:
            raise InputError("No label column is named. Give --label COLUMN, or `label` in the config file.")
        if not self.targets and not self.inbox:
            raise InputError("No target is named. Give --target NAME=PATH or --inbox DIR, or set either in the config.")
        return self


# A flow's default parameter.
FROM_CONFIG = RunSettings()
