from .estimator import AdaptiveClassifier
from .imputation.imputer import Imputer
from .scoring.errors import InputError
from .synthetic.injection import inject, inject_shift
from .synthetic.simulation import simulate_hospitals

__all__ = ["AdaptiveClassifier", "Imputer", "InputError", "inject", "inject_shift", "simulate_hospitals"]
