import numpy as np
import pandas as pd

from dagan_core import AdaptiveClassifier
from dagan_core.synthetic.injection import inject


def test_on_shuffled_labels_the_estimated_auc_is_a_half():
    # Most judging cells are invented here, so any label that reached them would be read back by the classifier.
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(4000, 6)) + rng.normal(size=(4000, 1)), columns=list("abcdef"))
    labels = rng.permutation(rows.a[:3000] > 0)
    source, target = inject(rows[:3000], "mcar", 0.7), rows[3000:]
    judged = AdaptiveClassifier(effort="fast").fit(source, labels, targets={"full": target}).evaluation_.targets["full"]
    assert judged.invented_share > 0.6
    assert abs(judged.estimated_auc - 0.5) < 0.06
