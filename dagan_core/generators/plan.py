"""How much work a target's shift calls for."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from dagan_core.data.datasets import Source, Target
from dagan_core.profile.drift import pattern_changed, summarise_pattern
from dagan_core.profile.population import compare_populations
from dagan_core.scoring.manifest import read_manifest, write_manifest


@dataclass(frozen=True)
class Plan:
    """Only where both tables hold the `same_people` can each fill the other's gaps, and repay a close model of them."""

    mended: np.ndarray  # (width,) the columns whose gaps are to be made like the target's
    same_people: bool

    @classmethod
    def of(cls, source: Source, target: Target) -> Self:
        population = compare_populations(source.rows, target.rows, source.schema)
        if population.differs:
            return cls(population.beyond_mix[source.encoding.owner], False)
        # Gaps can change in what they follow while their rate stays, so among the same people every column is mended.
        changed = pattern_changed(summarise_pattern(source.rows), summarise_pattern(target.rows)).changed
        return cls(np.full(len(source.encoding.owner), changed), True)


@dataclass(frozen=True)
class NoGenerators:
    """For a target with no gaps to mend, whose augmented rows are the source's own."""

    kind: ClassVar[str] = "no_generators"

    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    kept_step: None = None

    def save(self, folder: Path) -> None:
        write_manifest(folder, self.kind, 1, {})

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**read_manifest(folder, cls.kind, 1))
