"""Measure the imputer beside its peers, and rewrite the tables of docs/imputation.md.

Measurements already in benchmarks/results are kept, so an interrupted command resumes where it stopped.
DAGAN_DATA must name the folder of public tables.
"""

import argparse

from benchmarks.cases import data_folder
from benchmarks.imputation import accuracy, report, timing
from benchmarks.records import RESULTS, Records
from benchmarks.report.page import fill_blocks
from dagan_core.scoring.errors import InputError

SUITES = {"text": accuracy.text, "tables": accuracy.tables, "small": accuracy.small, "timed": timing.timed}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.imputation", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--methods", nargs="+", metavar="NAME", help="only these, such as dagan")
    parser.add_argument("--again", action="store_true", help="repeat everything chosen")
    parser.add_argument("--tables", action="store_true", help="measure nothing; only write the tables")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()!r}; choose from {', '.join(SUITES)}")
    try:
        data_folder()
    except InputError as error:
        parser.error(str(error))

    suites, records = options.suites or list(SUITES), Records(RESULTS, [f"imputation_{name}" for name in SUITES])
    for suite in [] if options.tables else suites:
        for key, measure in SUITES[suite]():
            if (options.again or key not in records.values) and key.method in (options.methods or [key.method]):
                print(key, flush=True)
                records.add(key, measure())
    rendered = report.render(records)
    fill_blocks(report.PAGE, rendered)
    print(*(f"\n## {suite}\n\n{rendered[suite]}" for suite in suites), sep="\n")


if __name__ == "__main__":
    main()
