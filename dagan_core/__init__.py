"""Adapt a classifier to another pattern of missing values, and fill gaps in tables.

Names are imported when first used, so importing the package loads neither torch nor pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dagan_core.estimator import AdaptiveClassifier
    from dagan_core.imputation import Imputer
    from dagan_core.scoring.errors import InputError
    from dagan_core.synthetic.injection import inject, inject_shift
    from dagan_core.synthetic.simulation import simulate_hospitals

__all__ = ["AdaptiveClassifier", "Imputer", "InputError", "inject", "inject_shift", "simulate_hospitals"]

_MODULES = {
    "AdaptiveClassifier": "estimator",
    "Imputer": "imputation",
    "InputError": "scoring.errors",
    "inject": "injection",
    "inject_shift": "injection",
    "simulate_hospitals": "simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
