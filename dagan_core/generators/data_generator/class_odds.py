"""How one column goes with the label, counted in its real cells."""

from torch import Tensor

from dagan_core.generators.encoding.levels import MISSING

MOSTLY_HIDDEN = 0.25  # of its usual rows; a token that is seen less often than this lies mostly behind gaps


def class_odds(tokens: Tensor, truth: Tensor, usual: Tensor) -> Tensor:
    """(tokens, classes) the log of how much likelier each class makes each token.

    From each row's token or MISSING, its one-hot label, and the (tokens,) shares in complete rows.
    """
    seen, classes = tokens != MISSING, truth.shape[1]
    overall = (truth.sum(0) + 0.5) / (len(truth) + 0.5 * classes)
    counts = truth.new_zeros(len(usual), classes).index_add_(0, tokens[seen], truth[seen])
    rows, pooled = counts.sum(1, keepdim=True), (counts.sum(0) + overall) / (seen.sum() + 1)
    # Empirical Bayes: a token's own counts matter as far as the tokens differ by more than chance.
    met = (rows > 0).sum().clamp(min=2)
    freedom = max(1, classes - 1) * (met - 1)
    chi_squared = ((counts - rows * pooled).square() / (rows * pooled).clamp(min=1e-6)).sum()
    borrowed = rows.sum() / met / (chi_squared / freedom - 1 - (2 / freedom).sqrt()).clamp(min=1e-3)
    own = (counts + borrowed * pooled + overall) / (rows + borrowed + 1)
    behind_gaps = (truth[~seen].sum(0) + overall) / ((~seen).sum() + 1)
    visible = (rows / (MOSTLY_HIDDEN * usual[:, None] * seen.sum() + 1e-6)).clamp(max=1)
    return (behind_gaps.lerp(own, visible) / overall).log()
