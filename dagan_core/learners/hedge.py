"""How much of the unadapted model to keep, against errors of the generators that their own rows cannot show."""

from collections.abc import Sequence

import numpy as np

from dagan_core.data.augmented import Augmented
from dagan_core.data.datasets import Source
from dagan_core.learners.validation import ValidationRows
from dagan_core.scoring.model import Model

# Tuned on the development tables.
HEDGE, PREMIUM = 1 / 3, 0.035  # the unadapted model's share, and the most of the validation loss that it may cost
MANY = 0.2  # of cells that are invented, and of rows that lie outside the source's range


def unadapted_share(
    source: Source, augmented: Sequence[Augmented], validation: ValidationRows, adapted: Model, unadapted: Model
) -> float:
    """Validation rows come from the generators, and so favour the adapted model. If it still loses, it gets only half.

    Invented cells can blur a relation that real ones show sharply, so where there are many, the unadapted model is
    worth a premium. That is not so where the source's gaps hide whole ranges of values, of which it knows nothing.
    """
    if not validation.enough:
        return 0.5
    ours, theirs = (model.probabilities(validation.values) for model in (adapted, unadapted))
    alone, hedged, other = (
        validation.row_losses(ours + share * (theirs - ours)) @ validation.weights for share in (0, HEDGE, 1)
    )
    if other < alone:
        return 0.5
    least, greatest = np.fmin.reduce(source.values), np.fmax.reduce(source.values)
    outside = ((validation.values < least) | (validation.values > greatest)).any(1) @ validation.weights
    invented = max(each.invented_share for each in augmented)
    return HEDGE if invented > MANY > outside and hedged <= (1 + PREMIUM) * alone else 0.0
