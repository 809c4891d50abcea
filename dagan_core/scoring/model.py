"""A trained classifier that takes raw rows."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from .encoding import Encoding
from .manifest import read_manifest, write_manifest
from .network import Network, softmax
from .schema import Schema
from .sklearn_member import SklearnMember
from .trees import Trees

Member = Network | Trees | SklearnMember
MEMBERS: dict[str, type[Member]] = {member.kind: member for member in (Network, Trees, SklearnMember)}
ROWS_AT_ONCE = 8_192  # a memory limit


@dataclass(frozen=True)
class WeightedMember:
    """A member's probabilities count by `weight`, after its logits are multiplied by `inverse_temperature`."""

    member: Member
    weight: float = 1.0
    inverse_temperature: float = 1.0


@dataclass(frozen=True)
class Model:
    """The weighted mean of its members' probabilities.

    The prediction is the class with the largest probability, after the rare class's is scaled so that it wins from
    `threshold` on. Only two-class models with a rare class have a threshold.
    """

    encoding: Encoding
    votes: list[WeightedMember]
    threshold: float | None = None
    rare_class: int = 1

    @property
    def schema(self) -> Schema:
        return self.encoding.schema

    @cached_property
    def classes(self) -> np.ndarray:
        """The labels in their own spelling and type, in the order of the probabilities."""
        assert self.schema.label is not None
        return pd.Series(self.schema.label.classes).to_numpy()

    @property
    def requirements(self) -> list[str]:
        """What a user's own estimator needs beyond numpy, pandas and LightGBM."""
        return sorted(
            {need for v in self.votes if isinstance(v.member, SklearnMember) for need in v.member.requirements}
        )

    def predict_proba(self, rows: pd.DataFrame) -> np.ndarray:
        """(rows, classes) from raw rows."""
        return self.probabilities(self.encoding.encode_raw(rows))

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """(rows, classes) from encoded values."""
        # Rows with the same gaps take similar paths down the trees, so sorting them helps branch prediction.
        order = np.lexsort(np.packbits(np.isnan(values), axis=1).T)
        values, probabilities = values[order], np.zeros((len(values), len(self.classes)))
        # Member by member: after a network, BLAS threads spin for a while, and would starve LightGBM's.
        for vote in self.votes:
            for start in range(0, len(values), ROWS_AT_ONCE):
                part = slice(start, start + ROWS_AT_ONCE)
                logits = vote.inverse_temperature * vote.member.logits(values[part])
                probabilities[part] += vote.weight * softmax(logits)
        return probabilities[np.argsort(order)]

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """(rows,) the index of each row's predicted class."""
        if self.threshold is None:
            return probabilities.argmax(1)
        return np.where(probabilities[:, self.rare_class] >= self.threshold, self.rare_class, 1 - self.rare_class)

    def predict_frame(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`prediction` and one `proba_<class>` column a class, on the index of `rows`."""
        probabilities = self.predict_proba(rows)
        columns = {f"proba_{name}": column for name, column in zip(self.classes, probabilities.T, strict=True)}
        return pd.DataFrame({"prediction": self.classes[self.decide(probabilities)], **columns}, index=rows.index)

    def save(self, folder: Path) -> None:
        votes = [{"kind": v.member.kind, "weight": v.weight, "sharpness": v.inverse_temperature} for v in self.votes]
        decision = {"threshold": self.threshold, "rare_class": self.rare_class}
        write_manifest(folder, "model", 2, {"encoding": self.encoding.to_dict(), "votes": votes, **decision})
        for number, vote in enumerate(self.votes):
            vote.member.save(folder / f"member-{number}")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_manifest(folder, "model", 2)
        votes = [
            WeightedMember(MEMBERS[vote["kind"]].load(folder / f"member-{number}"), vote["weight"], vote["sharpness"])
            for number, vote in enumerate(stored["votes"])
        ]
        return cls(Encoding.from_dict(stored["encoding"]), votes, stored["threshold"], stored["rare_class"])
