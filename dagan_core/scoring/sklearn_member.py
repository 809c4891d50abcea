"""A user's own scikit-learn-compatible classifier, trained by this pipeline."""

import pickle
import sys
from dataclasses import dataclass
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from .encoding import Encoding
from .manifest import read_manifest, write_manifest


@dataclass(frozen=True)
class SklearnMember:
    """The estimator sees a frame of coerced columns and class numbers. It is the only thing stored as a pickle."""

    kind: ClassVar[str] = "foreign"

    estimator: Any
    encoding: Encoding

    def logits(self, values: np.ndarray) -> np.ndarray:
        """(rows, classes)."""
        assert self.encoding.schema.label is not None
        probabilities = np.zeros((len(values), len(self.encoding.schema.label.classes)))
        probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(
            self.encoding.decode_with_scores(values)
        )
        return np.log(probabilities.clip(1e-9))

    @property
    def requirements(self) -> list[str]:
        """The installed distributions that the estimator and its parts come from, pinned."""
        parts = [self.estimator, *self.estimator.get_params(deep=True).values()]
        modules = {type(part).__module__.partition(".")[0] for part in parts} - sys.stdlib_module_names
        known = packages_distributions()
        names = {"scikit-learn", *(name for module in modules for name in known.get(module, []))}
        return sorted(f"{name}=={version(name).partition('+')[0]}" for name in names)

    def save(self, folder: Path) -> None:
        write_manifest(folder, self.kind, 2, {"encoding": self.encoding.to_dict()})
        (folder / "estimator.pickle").write_bytes(pickle.dumps(self.estimator))

    @classmethod
    def load(cls, folder: Path) -> Self:
        encoding = Encoding.from_dict(read_manifest(folder, cls.kind, 2)["encoding"])
        return cls(pickle.loads((folder / "estimator.pickle").read_bytes()), encoding)
