"""How figures and outcomes are put, on the page and in the summary alike."""

from dagan.tasks.report.content import RunReport
from dagan_core.evaluation.results import Estimate, TargetEvaluation


def headline(report: RunReport) -> str:
    version = "The candidate" if report.version is None else f"Version {report.version}"
    if report.standing:
        return f"{version} is still the champion" if report.standing == "champion" else f"{version} stays withdrawn"
    if report.decision.promoted:
        return f"{version} is the new champion"
    if report.decision.outcome in ("first", "better", "held"):
        return f"{version} awaits approval"
    return f"{version} was not promoted"


def basis(target: TargetEvaluation) -> str:
    if target.basis == "labels":
        return "measured"
    return "estimate" if target.trusted else "untrusted estimate"


def percent(share: float) -> str:
    """A whole percentage that never rounds a few to none, or most to all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def signed(share: float, decimals: int = 1) -> str:
    """A share in percentage points, with its sign unless it rounds to 0."""
    points = round(100 * share, decimals)
    return f"{points:+.{decimals}f}".replace("-", "\N{MINUS SIGN}") if points else "0"


def figure(estimate: Estimate) -> str:
    return f"{estimate.value:.3f}" if is_measurable(estimate) else "n/a"


def interval(estimate: Estimate) -> str:
    return f"{estimate.low:.3f} to {estimate.high:.3f}" if is_measurable(estimate) else "too few rows or classes"


def is_measurable(estimate: Estimate) -> bool:
    return estimate.low > 0 or estimate.high < 1


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
