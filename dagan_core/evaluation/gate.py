"""Whether a candidate replaces the champion."""

from dagan_core.evaluation.results import Decision, Evaluation, Gain, Outcome
from dagan_core.evaluation.settings import GateSettings

FEWEST_ROWS = 20
"""With fewer rows than this a bootstrap's bounds mean little."""
# Tuned on the gate's development cases. The least gain that must be sure; and that of a mere change of seed, where the
# luckier seed on the held-out rows is seldom the better one.
LEAST_GAIN, LEAST_GAIN_OF_A_SEED = 0.005, 0.03
# A gain this large, at a target whose rows are this easy to tell from the source's, is worth a person's look.
LARGE_GAIN, ANOTHER_TABLE_AUC = 0.05, 0.95
_MOST_SHOWN = 3
_BY_HAND = "promote this version with `dagan promote`."


def decide(evaluation: Evaluation, settings: GateSettings) -> Decision:
    """Promote a first version, or one whose gain is sure at 90% confidence and that surely harms no target."""
    outcome, reason = _weigh(evaluation, settings)
    if objections := evaluation.suspicions + (evaluation.reservations if outcome in ("better", "held") else []):
        more = f" There are {len(objections) - _MOST_SHOWN} more such signs." * (len(objections) > _MOST_SHOWN)
        reason = f"{' '.join(objections[:_MOST_SHOWN])}{more} If the input is right, {_BY_HAND}"
        return Decision(promoted=False, outcome="held", reason=reason)
    doubted = [f'"{name}"' for name, target in evaluation.targets.items() if not target.trusted]
    if doubted and evaluation.over_champion:
        which = " and ".join(doubted) if len(doubted) <= 2 else f"{len(doubted)} targets"
        reason += f" The estimate is untrusted for {which}."
    if faults := [fault for target in evaluation.targets.values() for fault in target.label_faults]:
        reason += f" Some labels were set aside. {' '.join(faults[:_MOST_SHOWN])}"
    return Decision(promoted=outcome in ("first", "better"), outcome=outcome, reason=reason)


def _weigh(evaluation: Evaluation, settings: GateSettings) -> tuple[Outcome, str]:
    if evaluation.champion_fault is not None:
        return "held", (
            f"The champion {evaluation.champion_fault}, so the two cannot be compared. To replace it, {_BY_HAND}"
        )
    overall = evaluation.over_champion
    if overall is None:
        return "first", "There was no champion yet, so the first version becomes champion."
    rows = min((target.judged.rows for target in evaluation.targets.values()), default=evaluation.source.rows)
    if rows < FEWEST_ROWS:
        return "inconclusive", (
            f"Only {rows} held-out rows can judge the two models, and the gate needs {FEWEST_ROWS}. "
            "More source rows, or labels for the targets, would settle it."
        )

    summary = (
        f"{'Estimated log-loss' if evaluation.estimated else 'Log-loss'} on the targets is {_against_champion(overall)}"
    )
    if overall.high < 0:
        return "worse", f"{summary}."
    if harm := _harm(evaluation, settings):
        return "worse", f"{harm}. {summary}."
    if evaluation.reseeded and 0 < overall.low <= overall.allowance + LEAST_GAIN_OF_A_SEED:
        return "inconclusive", f"{summary}, but it was trained on the same rows with another seed, and may be lucky."
    if overall.low > max(overall.allowance + overall.unconfirmed, LEAST_GAIN):
        allowed = f", or {overall.low - overall.allowance:.1%} after allowing for generated rows"
        return "better", (
            f"{summary}: at least {overall.low:.1%} at 90% confidence{allowed if overall.allowance else ''}. "
            f"No target is surely worse by over {_share(settings.max_target_loss)}."
        )
    if overall.low > max(overall.allowance, LEAST_GAIN):
        strangest = max(target.two_sample_auc for target in evaluation.targets.values())
        looks_broken = overall.value > LARGE_GAIN and strangest > ANOTHER_TABLE_AUC
        return "held" if looks_broken or evaluation.reservations else "inconclusive", (
            f"{summary}, but that rests on a target whose rows are unlike the source's, and is not seen elsewhere. "
            "Labels for the targets would settle it."
        )
    if 0 < overall.low <= overall.allowance:
        return "inconclusive", (
            f"{summary}, but only {overall.low:.1%} is sure, and up to {overall.allowance:.1%} may come from judging "
            "the candidate on rows from its own generators. Labels for the targets would settle it."
        )
    return "inconclusive", (
        f"{summary}, which is too close to call: the gain lies between {overall.low:+.1%} and {overall.high:+.1%}."
    )


def _harm(evaluation: Evaluation, settings: GateSettings) -> str | None:
    """The worst loss that is surely beyond its limit, in words."""
    limits = [
        (f'Target "{name}"', target.judged, settings.max_target_loss) for name, target in evaluation.targets.items()
    ]
    limits.append(("The source", evaluation.source, settings.max_source_loss))
    harmed = [
        (gain.value, f"{who} would lose: its log-loss is {_against_champion(gain)}, and the limit is {_share(limit)}")
        for who, judged, limit in limits
        if (gain := judged.over_champion) and judged.rows >= FEWEST_ROWS and gain.high < -limit
    ]
    return min(harmed)[1] if harmed else None


def _against_champion(gain: Gain) -> str:
    if abs(gain.value) < 0.0005:
        return "the same as the champion's"
    return f"{abs(gain.value):.1%} {'lower' if gain.value > 0 else 'higher'} than the champion's"


def _share(limit: float) -> str:
    return f"{100 * limit:g}%"
