"""DAGAN as Liu et al. (2021) published it. Equation and algorithm numbers in this package are theirs.

Training and augmenting are single-threaded jobs, to be run through `neural.runtime.run_torch`.
"""

from dagan_core.paper.classifier import fit_classifier
from dagan_core.paper.generators import PaperGenerators
from dagan_core.paper.search import train_generators

__all__ = ["PaperGenerators", "fit_classifier", "train_generators"]
