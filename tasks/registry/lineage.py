"""What each version was trained on. It holds rows, so it is kept in the home and never with the version."""

import json
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, Field

from dagan.tasks.registry.client import has_registry, reaching_mlflow
from dagan.tasks.registry.registry import Registry, Version
from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.records import Record

# The folder, beside the record, of the files that it names.
KEPT = "inputs"


class SiteInputs(BaseModel):
    """`table` and `hashes` name kept files: the site's rows, and a hash of each. `batches` are digests of content."""

    table: str
    hashes: str
    batches: list[str]
    base_rates: dict[str, float] = {}


class Inputs(BaseModel):
    """`source` names the kept file of the source's row hashes, and `settings` is a digest."""

    source: str
    settings: str
    sites: dict[str, SiteInputs]

    @property
    def files(self) -> set[str]:
        return {self.source, *(file for site in self.sites.values() for file in (site.table, site.hashes))}


class Lineage(Record):
    """`versions` are named by their key. A site is `retired` for all that it had sent by that time."""

    kind: ClassVar[str] = "lineage"

    versions: dict[str, Inputs] = Field(default_factory=dict)
    retired: dict[str, datetime] = Field(default_factory=dict)


class Ancestry:
    """A model's champion and its withdrawn versions, with their inputs where the home has them."""

    def __init__(self, home: Home, model: str) -> None:
        self.folder, self.lineage = home.records(model) / KEPT, Lineage.read(home.records(model))
        self.champion: Version | None = None
        self.versions: list[Version] = []
        if has_registry(home):
            with reaching_mlflow(home):
                registry = Registry(home, model)
                self.versions, champion = registry.versions(), registry.get_alias("champion")
            self.champion = next((version for version in self.versions if version.version == champion), None)

    def inputs(self, version: Version | None) -> Inputs | None:
        found = self.lineage.versions.get(version.key or "") if version else None
        return found if found and all((self.folder / file).exists() for file in found.files) else None

    @property
    def withdrawn(self) -> dict[int, Inputs]:
        return {v.version: inputs for v in self.versions if v.withdrawn and (inputs := self.inputs(v))}

    @property
    def served(self) -> list[str]:
        """The sites that the champion was trained for, and that the user has not retired since."""
        if self.champion is None:
            return []
        inputs, created = self.inputs(self.champion), self.champion.created
        sites = inputs.sites if inputs else json.loads(self.champion.targets or "[]")
        return [site for site in sites if not self.is_retired(site, created)]

    def is_retired(self, site: str, since: datetime | None) -> bool:
        return since is not None and site in self.lineage.retired and self.lineage.retired[site] >= since

    def kept_table(self, site: str) -> Path | None:
        """The rows of a site that the champion was trained on."""
        inputs = self.inputs(self.champion)
        return self.folder / inputs.sites[site].table if inputs and site in inputs.sites else None

    def suspect_batches(self) -> dict[str, int]:
        """The batches that a withdrawn version had and the champion has not, by content, each with that version."""
        if not (champion := self.inputs(self.champion)):
            return {}
        trusted = {batch for site in champion.sites.values() for batch in site.batches}
        return {
            batch: version
            for version, inputs in self.withdrawn.items()
            for site in inputs.sites.values()
            for batch in set(site.batches) - trusted
        }
