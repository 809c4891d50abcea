"""A trained classifier that takes raw rows."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from .correction import Correction
from .encoding import Encoding
from .manifest import read_manifest, write_manifest
from .members import MEMBERS, Member
from .network import softmax
from .schema import Schema
from .sites import split_by_site, warn_of_unknown
from .sklearn_member import SklearnMember

__all__ = ["Member", "Model", "WeightedMember"]

FORMAT_VERSION = 2
ROWS_AT_ONCE = 8_192  # a memory limit


@dataclass(frozen=True)
class WeightedMember:
    """A member's probabilities count by `weight`, after its logits are multiplied by `inverse_temperature`."""

    member: Member
    weight: float = 1.0
    inverse_temperature: float = 1.0


@dataclass(frozen=True)
class Model:
    """The weighted mean of its members' probabilities, then its `correction` if it has one.

    `sites` holds a model for each site, which may share members with this one, the general model. A row names its site
    in a column `dagan_target`, or else by the argument `target`.

    The prediction is the class with the largest probability, after the rare class's is scaled so that it wins from
    `threshold` on. Only two-class models with a rare class have a threshold.
    """

    encoding: Encoding
    votes: list[WeightedMember]
    threshold: float | None = None
    rare_class: int = 1
    correction: Correction | None = None
    sites: dict[str, "Model"] = field(default_factory=dict)

    @property
    def schema(self) -> Schema:
        return self.encoding.schema

    @cached_property
    def classes(self) -> np.ndarray:
        """The labels in their own spelling and type, in the order of the probabilities."""
        assert self.schema.label is not None
        return pd.Series(self.schema.label.classes).to_numpy()

    @property
    def members(self) -> list[Member]:
        """Its own members and its sites', each once."""
        own = [*(vote.member for vote in self.votes), *(self.correction.terms if self.correction else ())]
        every = [*own, *(member for site in self.sites.values() for member in site.members)]
        return list({id(member): member for member in every}.values())

    @property
    def requirements(self) -> list[str]:
        """What a user's own estimator needs beyond numpy, pandas and LightGBM."""
        return sorted({need for each in self.members if isinstance(each, SklearnMember) for need in each.requirements})

    def predict_proba(self, rows: pd.DataFrame, target: str | None = None) -> np.ndarray:
        """(rows, classes) from raw rows."""
        return self._answer(rows, target)[0]

    def predict_frame(self, rows: pd.DataFrame, target: str | None = None) -> pd.DataFrame:
        """`prediction` and one `proba_<class>` column a class, on the index of `rows`."""
        probabilities, chosen = self._answer(rows, target)
        columns = {f"proba_{name}": column for name, column in zip(self.classes, probabilities.T, strict=True)}
        return pd.DataFrame({"prediction": self.classes[chosen], **columns}, index=rows.index)

    def predict(self, rows: pd.DataFrame, target: str | None = None) -> np.ndarray:
        """(rows,) the predicted labels of raw rows."""
        return self.classes[self._answer(rows, target)[1]]

    def unknown_sites(self, rows: pd.DataFrame, target: str | None = None) -> Counter[str]:
        """How many rows carry each name that is none of its sites."""
        return split_by_site(rows, target, self.sites)[1]

    def _answer(self, rows: pd.DataFrame, target: str | None) -> tuple[np.ndarray, np.ndarray]:
        places, unknown = split_by_site(rows, target, self.sites)
        warn_of_unknown(unknown, self.sites)
        values = self.encoding.encode_raw(rows)
        probabilities, chosen = np.empty((len(rows), len(self.classes))), np.empty(len(rows), int)
        for name, own in places.items():
            model = self if name is None else self.sites[name]
            probabilities[own] = model.probabilities(values if len(places) == 1 else values[own])
            chosen[own] = model.decide(probabilities[own])
        return probabilities, chosen

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """(rows, classes) from encoded values, whatever their site."""
        # Rows with the same gaps take similar paths down the trees, so sorting them helps branch prediction.
        order = np.lexsort(np.packbits(np.isnan(values), axis=1).T)
        values, probabilities = values[order], np.zeros((len(values), len(self.classes)))
        parts = [slice(start, start + ROWS_AT_ONCE) for start in range(0, len(values), ROWS_AT_ONCE)]
        # Member by member: after a network, BLAS threads spin for a while, and would starve LightGBM's.
        for vote in self.votes:
            for part in parts:
                logits = vote.inverse_temperature * vote.member.logits(values[part])
                probabilities[part] += vote.weight * softmax(logits)
        if self.correction:
            for part in parts:
                probabilities[part] = self.correction(values[part], probabilities[part])
        return probabilities[np.argsort(order)]

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """(rows,) the index of each row's predicted class, whatever its site."""
        if self.threshold is None:
            return probabilities.argmax(1)
        return np.where(probabilities[:, self.rare_class] >= self.threshold, self.rare_class, 1 - self.rare_class)

    def save(self, folder: Path) -> None:
        members = self.members
        numbers = {id(member): number for number, member in enumerate(members)}
        stored = {"encoding": self.encoding.to_dict(), "members": [member.kind for member in members]}
        write_manifest(folder, "model", FORMAT_VERSION, stored | self._to_dict(numbers))
        for number, member in enumerate(members):
            member.save(folder / f"member-{number}")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_manifest(folder, "model", FORMAT_VERSION)
        if "members" not in stored:  # version 1 has no sites, and a member for each vote
            votes = [vote | {"member": number} for number, vote in enumerate(stored["votes"])]
            stored |= {"members": [vote["kind"] for vote in votes], "votes": votes, "correction": None, "sites": {}}
        members = [MEMBERS[kind].load(folder / f"member-{number}") for number, kind in enumerate(stored["members"])]
        return cls._from_dict(stored, Encoding.from_dict(stored["encoding"]), members)

    def _to_dict(self, numbers: dict[int, int]) -> dict[str, Any]:
        votes = [
            {"member": numbers[id(vote.member)], "weight": vote.weight, "sharpness": vote.inverse_temperature}
            for vote in self.votes
        ]
        correction = self.correction and vars(self.correction) | {
            "terms": [numbers[id(term)] for term in self.correction.terms]
        }
        sites = {name: site._to_dict(numbers) for name, site in self.sites.items()}
        decision = {"threshold": self.threshold, "rare_class": self.rare_class}
        return {"votes": votes, **decision, "correction": correction, "sites": sites}

    @classmethod
    def _from_dict(cls, stored: dict[str, Any], encoding: Encoding, members: list[Member]) -> Self:
        votes = [WeightedMember(members[vote["member"]], vote["weight"], vote["sharpness"]) for vote in stored["votes"]]
        correction = stored["correction"] and replace(
            Correction(**stored["correction"]), terms=tuple(members[number] for number in stored["correction"]["terms"])
        )
        sites: dict[str, Model] = {
            name: cls._from_dict(site, encoding, members) for name, site in stored["sites"].items()
        }
        return cls(encoding, votes, stored["threshold"], stored["rare_class"], correction, sites)
