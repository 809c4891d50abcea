"""Time commands on small and large tables, and rewrite their table in docs/performance.md.

Each command runs in a home that has been used for another model, so nothing of it is cached. All tables are simulated
but `heart`, for which DAGAN_DATA must name the public tables. Together they need 7 GB of temporary disk.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks.command_line import SMALLEST_CASE, run_arguments, timed_dagan
from benchmarks.records import RESULTS, Key, Records, this_machine
from benchmarks.report.page import fill_blocks
from benchmarks.scores import Values
from benchmarks.serving import PAGE
from dagan_core.synthetic.injection import inject
from dagan_core.tables.writing import write_table

SUITE, LABEL, MILLION = "sizes", "outcome", 10**6
FACTORS, CHUNK_ROWS, TEST_ROWS, FEWEST_ROWS = 6, 100_000, 50_000, 100


@dataclass(frozen=True)
class Tables:
    """A simulated source and its targets. With `levels`, one column is a category of so many values."""

    rows: int
    columns: int
    targets: int = 1
    target_rows: int = 0
    levels: int = 0

    def simulate(self, rows: int, site: int, seed: int) -> pd.DataFrame:
        """Labelled rows from hidden factors, every fifth column a category. Site 0 has no gaps; others their own."""
        fixed, random = np.random.default_rng(0), np.random.default_rng([1, site, seed])
        factors = random.normal(size=(rows, FACTORS))
        scores = np.tanh(factors @ fixed.normal(size=(FACTORS, self.columns)) / 2)
        scores += random.normal(0, 0.3, scores.shape)
        names = np.array([f"level {letter}" for letter in "abcde"], object)
        table = pd.DataFrame(
            {
                f"c{j}": names[np.digitize(cells, [-0.8, -0.3, 0.3, 0.8])] if j % 5 == 4 else cells.round(3)
                for j, cells in enumerate(scores.T)
            }
        )
        odds = 2 * factors[:, 0] - factors[:, 1] + factors[:, 2] * factors[:, 3]
        if self.levels:
            shops = random.integers(self.levels, size=rows)
            table["shop"], odds = [f"shop-{shop}" for shop in shops], odds + fixed.normal(size=self.levels)[shops]
        if site:
            # With a seed of its own, a column loses the same end of its values whatever the number of rows.
            for j in np.random.default_rng(site).choice(self.columns, self.columns // 2, replace=False):
                table[f"c{j}"] = inject(table[[f"c{j}"]], "mnar", 0.4, random_state=int(1000 * site + j))[f"c{j}"]
        return table.join(pd.Series(np.where(odds + random.logistic(size=rows) > 0, "yes", "no"), name=LABEL))


@dataclass(frozen=True)
class Bench:
    """A folder for tables, and a home of the given name in it. `scale` multiplies every number of rows."""

    folder: Path
    name: str
    scale: float
    effort: str

    @property
    def home(self) -> Path:
        return self.folder / self.name

    def dagan(self, *arguments: str | Path) -> Values:
        return timed_dagan(*arguments, f"--home={self.home}")

    def write(self, name: str, tables: Tables, rows: int, site: int) -> Path:
        """Only the source has its labels. Sizes that use the same table share its file."""
        rows, path = max(round(rows * self.scale), FEWEST_ROWS), self.folder / f"{hash(tables):x}" / name
        chunks = (tables.simulate(min(CHUNK_ROWS, rows - at), site, seed=at) for at in range(0, rows, CHUNK_ROWS))
        if not path.exists():
            write_table((chunk.drop(columns=LABEL) if site else chunk for chunk in chunks), path)
        return path

    def inputs(self, tables: Tables) -> list[str]:
        """Write the tables, and give the options that name them."""
        source = self.write("source.csv", tables, tables.rows, site=0)
        options = [f"--source={source}", f"--label={LABEL}", f"--effort={self.effort}"]
        for site in range(1, tables.targets + 1):
            batch = self.write(f"site-{site}/1.csv", tables, tables.target_rows or tables.rows, site)
            options.append(f"--target=site-{site}={batch.parent}")
        return options + (["--type=shop=category"] if tables.levels else [])

    def predict(self, rows: Path) -> Values:
        return self.dagan("predict", rows, f"--out={self.folder / 'scored.csv'}", f"--name={LABEL}")


def _heart(bench: Bench) -> Values:
    return timed_dagan(*run_arguments(SMALLEST_CASE, 0, bench.home))


def _command(command: str, tables: Tables, bench: Bench) -> Values:
    return bench.dagan(command, *bench.inputs(tables))


def _run_and_score(tables: Tables, bench: Bench) -> Values:
    """With the log-loss on rows of the target that no run has seen."""
    values, test = _command("run", tables, bench), tables.simulate(TEST_ROWS, site=1, seed=1)
    write_table(test.drop(columns=LABEL), bench.folder / "test.csv")
    bench.predict(bench.folder / "test.csv")
    chances = pd.read_csv(bench.folder / "scored.csv")["proba_yes"]
    return values | {"log_loss": round(float(log_loss(test[LABEL] == "yes", chances)), 4)}


def _new_batch(tables: Tables, bench: Bench) -> Values:
    inputs = bench.inputs(tables)
    bench.dagan("run", *inputs)
    batch = bench.write("site-1/2.csv", tables, tables.target_rows, site=tables.targets + 1)
    values = bench.dagan("run", *inputs)
    batch.unlink()
    return values


def _predict(rows: int, bench: Bench) -> Values:
    tables = Tables(10_000, 20)
    _command("run", tables, bench)
    return bench.predict(bench.write(f"{rows}.csv", tables, rows, site=1))


def _impute(rows: int, bench: Bench) -> Values:
    table = bench.write(f"{rows}.csv", Tables(10_000, 20), rows, site=1)
    return bench.dagan("impute", table, f"--out={bench.folder / 'filled.csv'}", f"--effort={bench.effort}")


@dataclass(frozen=True)
class Size:
    """Some work and its goals, of which 0 means none. It goes on in the home of the size that it comes `after`."""

    work: str
    measure: Callable[[Bench], Values]
    seconds: int = 0
    gigabytes: float = 0
    after: str = ""


_TALL, _MANY, _SHOPS = Tables(MILLION, 30), Tables(10_000, 20, 30, 2000), Tables(200_000, 20, 1, 20_000, levels=50)
SIZES = {
    "heart": Size("`run`: 300 source rows, three targets (`heart`)", _heart, 35, 1.5),
    "tenth": Size(
        "`run`: 100,000 source and 100,000 target rows, 30 columns", partial(_run_and_score, Tables(10**5, 30))
    ),
    "million": Size("`run`: a million of each", partial(_run_and_score, _TALL), 600, 6),
    "wide": Size("`run`: 20,000 rows, 500 columns", partial(_command, "run", Tables(20_000, 500)), 600, 4),
    "targets": Size(
        "`run`: 10,000 source rows, 30 targets of 2,000, 20 columns", partial(_command, "run", _MANY), 480, 4
    ),
    "new-batch": Size("`run`: the same again, with one new batch", partial(_new_batch, _MANY), 120, 4, after="targets"),
    "few-levels": Size("`run`: 200,000 rows, a category with 50 values", partial(_command, "run", _SHOPS)),
    "many-levels": Size("`run`: the same with 50,000 values", partial(_command, "run", replace(_SHOPS, levels=50_000))),
    "validate": Size("`validate`: a million rows of each", partial(_command, "validate", _TALL), 20, 2),
    "profile": Size("`profile`: a million rows of each", partial(_command, "profile", _TALL), 20, 2),
    "predict-many": Size("`predict`: 10 million rows, 20 columns", partial(_predict, 10 * MILLION), 240, 1.5),
    "predict-few": Size("`predict`: 100 rows", partial(_predict, 100), 5, after="predict-many"),
    "impute-many": Size("`impute`: a million rows, 20 columns", partial(_impute, MILLION), 300, 4, "predict-many"),
    "impute-few": Size("`impute`: 300 rows", partial(_impute, 300), after="predict-many"),
}


def measure(names: list[str], scale: float, effort: str) -> Iterator[tuple[str, Values]]:
    with TemporaryDirectory() as folder:
        for name in names:
            bench = Bench(Path(folder), SIZES[name].after or name, scale, effort)
            if not bench.home.exists():
                bench.dagan("run", *replace(bench, effort="fast").inputs(Tables(FEWEST_ROWS, 3)), "--name=earlier")
            yield name, SIZES[name].measure(bench)


def table(measured: dict[str, Values]) -> str:
    lines = ["| Name | Work | Seconds | Goal | Peak GB | Goal | Log-loss |", "|---|---|--:|--:|--:|--:|--:|"]
    for name, size in SIZES.items():
        found = measured.get(name, {})
        cells = [*_beside(found.get("seconds"), size.seconds)]
        cells += _beside(found["megabytes"] / 1000 if found else None, size.gigabytes)
        lines.append(f"| `{name}` | {size.work} | {' | '.join(cells)} | {found.get('log_loss', '')} |")
    machines = sorted({found["machine"] for found in measured.values()})
    return "\n".join(lines) + (f"\n\nMeasured on {'; '.join(machines)}." if machines else "")


def _beside(value: float | None, goal: float) -> tuple[str, str]:
    shown = "not measured" if value is None else f"**{value:.1f}, missed**" if 0 < goal < value else f"{value:.1f}"
    return shown, f"{goal:g}" if goal else ""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sizes", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(SIZES)} (default: all)")
    parser.add_argument("--trial", type=float, metavar="SHARE", help="on this share of the rows, fast; stores nothing")
    options, records = parser.parse_args(), Records(RESULTS, [SUITE])
    if unknown := set(options.names) - set(SIZES):
        parser.error(f"there is no size {unknown.pop()!r}; choose from {', '.join(SIZES)}")
    for name, values in measure(
        options.names or list(SIZES), options.trial or 1, "fast" if options.trial else "default"
    ):
        print(name, values, flush=True)
        if not options.trial:
            records.add(Key(SUITE, name, "dagan", 0), values | {"machine": this_machine()})
            fill_blocks(PAGE, {SUITE: table({key.case: found for key, found in records.values.items()})})


if __name__ == "__main__":
    main()
