from .explanation import Explanation
from .featurizers import Calendar, Characters, Featurizer, Lstm, Words
from .filling import Filling, ImputationWarning
from .imputer import Imputer
from .label_shift import LabelShift

__all__ = [
    "Calendar",
    "Characters",
    "Explanation",
    "Featurizer",
    "Filling",
    "ImputationWarning",
    "Imputer",
    "LabelShift",
    "Lstm",
    "Words",
]
