"""Measure the product, store each measurement as it arrives, and rewrite the tables in docs/ from what is stored.

Measurements already in benchmarks/results are kept, so an interrupted command resumes where it stopped.
DAGAN_DATA must name the folder of public tables.
"""

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path

from benchmarks import quick
from benchmarks.cases import data_folder
from benchmarks.measure import measure_all
from benchmarks.records import RESULTS, Key, Records
from benchmarks.report import page
from benchmarks.suites import SUITES, is_current, plan
from dagan_core.fitting.cores import available_cores
from dagan_core.scoring.errors import InputError


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        return _run(options)
    except InputError as error:
        parser.error(str(error))


def _run(options: argparse.Namespace) -> int:
    if options.jobs < 1:
        raise InputError(f"--jobs must be at least 1; got {options.jobs}")
    chosen = _choose(options)
    records = quick.records(options.results) if options.quick else Records(options.results or RESULTS)
    kept = {key: values for key in chosen if (values := records.values.get(key)) and not options.again}
    if options.stale or options.quick:
        kept = {key: values for key, values in kept.items() if is_current(key, values)}
    due = [key for key in chosen if key not in kept]
    if options.list:
        print(*due, f"{len(due)} of {len(chosen)} measurements are due.", sep="\n")
        return 0

    data_folder()
    failures = 0 if options.tables else measure_all(due, records, options.jobs, timing=not options.quick)
    if options.quick:
        print(quick.report(records, chosen))
    else:
        if records.folder == RESULTS:
            page.rewrite(page.DOCS, records)
        for name, table in page.render(records, about=chosen).items():
            print(f"\n## {name}\n\n{table}")
    return 1 if failures else 0


def _choose(options: argparse.Namespace) -> list[Key]:
    if unknown := [name for name in options.suites if name not in SUITES]:
        raise InputError(f"there is no suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if options.quick and options.suites:
        raise InputError("--quick takes no suites; narrow it with --cases")
    suites = options.suites or [name for name, suite in SUITES.items() if not suite.set_aside]
    chosen = [
        key
        for key in (quick.keys(options.seeds or [0]) if options.quick else plan(suites, options.seeds))
        if any(fnmatch(key.case, pattern) for pattern in options.cases)
        and any(fnmatch(key.method, pattern) for pattern in options.methods)
    ]
    if not chosen:
        raise InputError("no measurement matches these suites, cases, methods and seeds")
    return chosen


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {name:<19}{suite.about}" for name, suite in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="the suites to run (default: all but those that confirm)")
    add("--quick", action="store_true", help="minutes, for work on the engine; leaves the published records alone")
    add("--cases", nargs="+", default=["*"], metavar="PATTERN", help="only these cases, such as 'eye-*'")
    add("--methods", nargs="+", default=["*"], metavar="PATTERN", help="only these methods, such as dagan 'paper*'")
    add("--seeds", nargs="+", type=int, metavar="N", help="default: each suite's own, mostly 0 1 2")
    add("--jobs", type=int, default=available_cores(), metavar="N", help="untimed measurements to run side by side")
    add("--stale", action="store_true", help="also repeat what was measured on other code")
    add("--again", action="store_true", help="repeat everything chosen")
    add("--list", action="store_true", help="list what is due, and stop")
    add("--tables", action="store_true", help="measure nothing; only write the tables")
    add("--results", type=Path, metavar="DIR", help="keep records here, and leave the docs alone")
    return parser


if __name__ == "__main__":
    sys.exit(main())
