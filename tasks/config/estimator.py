"""A user's own classifier, named in the config file."""

import inspect
import pkgutil
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import Field

from dagan.tasks.config.settings import Section
from dagan.tasks.runtime.digests import digest_of
from dagan_core.scoring.errors import InputError


class EstimatorSettings(Section):
    """A scikit-learn-compatible classifier to retrain in place of the built-in one."""

    factory: str = Field(description="A class, or a function that returns an estimator: sklearn.svm.SVC.")
    parameters: dict[str, Any] = Field({}, description="Its keyword arguments.")
    requirements: list[str] = Field([], description="What else must be installed to load it, as pip would be told.")

    def build(self) -> Any:
        """A new, unfitted estimator."""
        factory = self._resolve()
        try:
            estimator = factory(**self.parameters)
        except TypeError as error:
            raise InputError(f"The estimator {self.factory} does not take these parameters: {error}.") from None
        if not (hasattr(estimator, "fit") and hasattr(estimator, "predict_proba")):
            raise InputError(f"The estimator {self.factory} must have `fit` and `predict_proba`.")
        return estimator

    @property
    def identity(self) -> str:
        """Changes with these settings, and with the code of the module that defines the estimator."""
        module = inspect.getmodule(self._resolve())
        file = getattr(module, "__file__", None)
        return digest_of([self.model_dump(mode="json"), Path(file).read_bytes().hex() if file else ""])

    def own_code(self) -> Path | None:
        """The estimator's module or package, if pip did not install it: the registered model must then carry it."""
        top = self._resolve().__module__.partition(".")[0]
        file = getattr(sys.modules[top], "__file__", None)
        if file is None or top in metadata.packages_distributions():
            return None
        return Path(file).parent if Path(file).name == "__init__.py" else Path(file)

    def _resolve(self) -> Any:
        try:
            return pkgutil.resolve_name(self.factory)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"The estimator {self.factory} cannot be imported: {error}. Install it, or add it to PYTHONPATH."
            ) from None
