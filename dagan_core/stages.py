"""The stages that both the flow and `AdaptiveClassifier` call. The same inputs and seed give the same result.

They may be called from several threads at once: their work runs on the shared workers of `dagan_core.cores`.
"""

from dagan_core.classifiers.retraining import Candidate, fit_unadapted, retrain
from dagan_core.methods import AnyGenerators, augment, load_generators, train_generators

__all__ = ["AnyGenerators", "Candidate", "augment", "fit_unadapted", "load_generators", "retrain", "train_generators"]
