"""The tables of docs/performance.md and docs/evaluation.md: serving, sizes, the gate and the drift rule."""

from benchmarks import drift, gate
from benchmarks.report.view import NOT_MEASURED, View, number, table
from benchmarks.serving import BATCH_ROWS, SINGLE_ROWS
from benchmarks.sizes import SIZES
from benchmarks.suites import TIMED_COMMAND

MOST_MILLISECONDS, LEAST_ROWS_A_SECOND = 5, 50_000
MOST_MISTAKES, LEAST_PROMOTED = 1 / 20, 4 / 5  # of the gate


def serving(view: View) -> str:
    median, slow, rate = (
        view.get("serving", TIMED_COMMAND, "dagan", name).mean() for name in ("median_ms", "p99_ms", "rows_a_second")
    )
    rate_cell = _missed(number(rate, ",.0f"), rate < LEAST_ROWS_A_SECOND)
    rows = [
        [f"One row, median of {SINGLE_ROWS:,}, ms", *_beside(median, MOST_MILLISECONDS)],
        ["One row, 99th percentile, ms", *_beside(slow, 0)],
        [f"{BATCH_ROWS:,} rows, rows a second", rate_cell, f"{LEAST_ROWS_A_SECOND:,}"],
    ]
    return table(["Request", "Measured", "Goal"], rows)


def sizes(view: View) -> str:
    rows = []
    for name, size in SIZES.items():
        seconds, megabytes = (view.get("sizes", name, "dagan", each).mean() for each in ("seconds", "megabytes"))
        cells = [*_beside(seconds, size.seconds), *_beside(megabytes / 1000, size.gigabytes)]
        rows.append([f"`{name}`", size.work, *cells, str(view.only("sizes", name, "dagan").get("log_loss", ""))])
    return table(["Name", "Work", "Seconds", "Goal", "Peak GB", "Goal", "Log-loss"], rows)


def promotions(view: View) -> str:
    rows = []
    for group, suite, cases in (("development", "gate", gate.CASES), ("set aside", "confirm-gate", gate.SET_ASIDE)):
        made = [each for case in cases for each in view.only(suite, case, "dagan").get("decisions", [])]
        rows += [[group, kind, *_decisions([d for d in made if d[0] == kind], False)] for kind in gate.CONTESTS]
        rows.append([group, "**all**", *_decisions(made, True)])
    counted = ["promotions truly over 1% worse", "truly 5% better, and promoted", "held"]
    return table(["cases", "what the candidate has", "decisions", *counted], rows)


def _decisions(made: list[tuple[str, str, float]], has_goals: bool) -> list[str]:
    def cell(flags: list[bool], least: float, most: float) -> str:
        is_missed = has_goals and not least * len(flags) <= sum(flags) <= most * len(flags)
        return _missed(f"{sum(flags)} of {len(flags)}", is_missed) if flags else ""

    return [
        str(len(made)) if made else NOT_MEASURED,
        cell([gain < -0.01 for _, outcome, gain in made if outcome == "better"], 0, MOST_MISTAKES),
        cell([outcome == "better" for _, outcome, gain in made if gain >= 0.05], LEAST_PROMOTED, 1),
        cell([outcome == "held" for _, outcome, _ in made], 0, MOST_MISTAKES),
    ]


def retrains(view: View) -> str:
    rows = []
    for name, case in drift.SCENARIOS.items():
        found = view.only("drift", name, "dagan")
        fired = f"{found['fired']} of {found['trials']}" if found else NOT_MEASURED
        rows.append([case.name, f"{case.trained:,}", f"{case.rows:,}", str(case.columns), fired])
    return table(["batch", "rows trained on", "batch rows", "columns", "retrains"], rows)


def _beside(value: float, goal: float) -> tuple[str, str]:
    """A figure, and the most that it should be; a goal of 0 is none."""
    return _missed(number(value, ".1f"), 0 < goal < value), f"{goal:g}" if goal else ""


def _missed(shown: str, missed: bool) -> str:
    return f"**{shown}, missed**" if missed else shown
