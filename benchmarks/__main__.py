"""Measure adaptation, store each measurement as it arrives, and rewrite docs/benchmarks.md from what is stored.

Measurements already in benchmarks/results are kept, so an interrupted command resumes where it stopped.
DAGAN_DATA must name the folder of public tables.
"""

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.cases import data_folder
from benchmarks.measure import measure_all
from benchmarks.records import RESULTS, Key, Records
from benchmarks.report import page
from benchmarks.suites import SUITES, plan
from dagan_core.fitting.cores import available_cores
from dagan_core.scoring.errors import InputError


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.suites if name not in SUITES]:
        parser.error(f"there is no suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if options.jobs < 1:
        parser.error(f"--jobs must be at least 1; got {options.jobs}")
    suites = options.suites or list(SUITES)
    records = Records(options.results, list(SUITES))
    chosen = [key for key in dict.fromkeys(plan(suites, options.seeds)) if _matches(key, options)]
    if not chosen:
        parser.error("no measurement matches these suites, cases, methods and seeds")
    due = [
        key for key in chosen if options.again or key not in records.values or (options.stale and records.is_stale(key))
    ]
    if options.list:
        print(*due, f"{len(due)} of {len(chosen)} measurements are due.", sep="\n")
        return 0

    try:
        data_folder()
    except InputError as error:
        parser.error(str(error))
    failures = 0 if options.tables else measure_all(due, records, options.jobs)
    rendered = page.render(records)
    if options.results == RESULTS:
        page.rewrite(page.PAGE, rendered, records)
    for name, table in rendered.items():
        if name.split()[0] in (*suites, "goals"):
            print(f"\n## {name}\n\n{table}")
    return 1 if failures else 0


def _matches(key: Key, options: argparse.Namespace) -> bool:
    filters = (key.case, options.cases), (key.method, options.methods)
    return all(any(fnmatch(name, pattern) for pattern in patterns) for name, patterns in filters)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {name:<11}{suite.about}" for name, suite in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="the suites to run (default: all)")
    add("--cases", nargs="+", default=["*"], metavar="PATTERN", help="only these cases, such as 'eye-*'")
    add("--methods", nargs="+", default=["*"], metavar="PATTERN", help="only these methods, such as dagan 'paper*'")
    add("--seeds", nargs="+", type=int, default=[0, 1, 2], metavar="N", help="default: 0 1 2")
    add("--jobs", type=int, default=available_cores(), metavar="N", help="untimed measurements to run side by side")
    add("--stale", action="store_true", help="also repeat what was measured on other code")
    add("--again", action="store_true", help="repeat everything chosen")
    add("--list", action="store_true", help="list what is due, and stop")
    add("--tables", action="store_true", help="measure nothing; only write the tables")
    add("--results", type=Path, default=RESULTS, metavar="DIR", help="keep records here, and leave the docs alone")
    return parser


if __name__ == "__main__":
    sys.exit(main())
