"""Fill gaps in tables of numbers, categories, dates and text."""

from dagan_core.imputation.explanation import Explanation
from dagan_core.imputation.featurizers import Calendar, Characters, Featurizer, Lstm, Words
from dagan_core.imputation.filling import Filling, ImputationWarning
from dagan_core.imputation.imputer import Imputer
from dagan_core.imputation.label_shift import LabelShift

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
