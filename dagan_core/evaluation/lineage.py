"""What a version learnt from, stored beside its model so that it can be judged fairly later. It holds no row."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from dagan_core.data.split_rule import SplitRule
from dagan_core.scoring.manifest import read_manifest, write_manifest
from dagan_core.scoring.schema import Schema


class Lineage(BaseModel):
    """`rule` is the source's `SplitRule`. The rest is None for a version that was stored without a lineage.

    `class_counts` are the source's. `trained_on` are the targets whose labels trained its members, and `trusted` those
    whose estimate was trusted. `suspicions` were raised against it, so whoever made it champion has accepted them.
    """

    rule: dict[str, Any]
    class_counts: dict[str, int] | None = None
    trained_on: list[str] | None = None
    trusted: list[str] | None = None
    suspicions: list[str] | None = None

    def save(self, folder: Path) -> None:
        """Into the folder of `Model.save`."""
        write_manifest(folder, "lineage", 1, self.model_dump(mode="json"))

    @classmethod
    def load(cls, folder: Path) -> Self:
        if (folder / "lineage.json").is_file():
            return cls.model_validate(read_manifest(folder, "lineage", 1))
        schema = Schema.from_dict(read_manifest(folder, "model", 2)["encoding"]["schema"])
        return cls(rule=SplitRule.of(schema).to_dict())
