"""The time and memory of commands on small and large tables, all simulated but `heart`.

Each command runs in a home that has been used for another model, so nothing of it is cached.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.metrics import log_loss

from benchmarks.command_line import SMALLEST_CASE, run_arguments, timed_dagan
from benchmarks.scores import Values
from benchmarks.simulation import LABEL, Tables
from dagan_core.tables import write_table

MILLION, CHUNK_ROWS, TEST_ROWS = 10**6, 100_000, 50_000
SMALL_BATCHES, SMALL_ROWS = 1000, 20


@dataclass(frozen=True)
class Bench:
    """A folder for tables, with a home in it."""

    folder: Path

    def dagan(self, *arguments: str | Path) -> Values:
        return timed_dagan(*arguments, f"--home={self.folder / 'home'}")

    def write(self, name: str, tables: Tables, rows: int, site: int) -> Path:
        """Only the source has its labels."""
        chunks = (tables.simulate(min(CHUNK_ROWS, rows - at), site, seed=at) for at in range(0, rows, CHUNK_ROWS))
        write_table((chunk.drop(columns=LABEL) if site else chunk for chunk in chunks), self.folder / name)
        return self.folder / name

    def inputs(self, tables: Tables) -> list[str]:
        """Write the tables, and give the options that name them."""
        source = self.write("source.csv", tables, tables.rows, site=0)
        options = [f"--source={source}", f"--label={LABEL}"]
        for site in range(1, tables.targets + 1):
            batch = self.write(f"site-{site}/1.csv", tables, tables.target_rows or tables.rows, site)
            options.append(f"--target=site-{site}={batch.parent}")
        return options + (["--type=shop=category"] if tables.levels else [])

    def predict(self, rows: Path) -> Values:
        return self.dagan("predict", rows, f"--out={self.folder / 'scored.csv'}", f"--name={LABEL}")


def _heart(bench: Bench) -> Values:
    return timed_dagan(*run_arguments(SMALLEST_CASE, 0, bench.folder / "home"))


def _command(command: str, tables: Tables, bench: Bench) -> Values:
    return bench.dagan(command, *bench.inputs(tables))


def _run_and_score(tables: Tables, bench: Bench) -> Values:
    """With the log-loss on rows of the target that no run has seen."""
    values, test = _command("run", tables, bench), tables.simulate(TEST_ROWS, site=1, seed=1)
    write_table(test.drop(columns=LABEL), bench.folder / "test.csv")
    bench.predict(bench.folder / "test.csv")
    proba = pd.read_csv(bench.folder / "scored.csv")["proba_yes"]
    return values | {"log_loss": round(float(log_loss(test[LABEL] == "yes", proba)), 4)}


def _new_batch(tables: Tables, bench: Bench) -> Values:
    inputs = bench.inputs(tables)
    bench.dagan("run", *inputs)
    bench.write("site-1/2.csv", tables, tables.target_rows, site=tables.targets + 1)
    return bench.dagan("run", *inputs)


def _inbox(one_more: bool, bench: Bench) -> Values:
    """The time to check an inbox of small batches, or to check it again after one more has come."""
    tables, folder = Tables(2000, 20), bench.folder / "inbox" / "site"
    rows = tables.simulate(SMALL_ROWS * (SMALL_BATCHES + 1), site=1, seed=0).drop(columns=LABEL)
    batches = [rows[start : start + SMALL_ROWS] for start in range(0, len(rows), SMALL_ROWS)]
    for number, batch in enumerate(batches[:-1]):
        write_table(batch, folder / f"{number:04}.csv")
    (config := bench.folder / "dagan.toml").write_text("watch.settle_seconds = 0")
    source = bench.write("source.csv", tables, tables.rows, site=0)
    check = ["validate", f"--source={source}", f"--label={LABEL}", f"--inbox={folder.parent}", f"--config={config}"]
    values = bench.dagan(*check)
    write_table(batches[-1], folder / "next.csv")
    return bench.dagan(*check) if one_more else values


def _predict(rows: int, bench: Bench) -> Values:
    tables = Tables(10_000, 20)
    _command("run", tables, bench)
    return bench.predict(bench.write(f"{rows}.csv", tables, rows, site=1))


def _impute(rows: int, bench: Bench) -> Values:
    table = bench.write(f"{rows}.csv", Tables(10_000, 20), rows, site=1)
    return bench.dagan("impute", table, f"--out={bench.folder / 'filled.csv'}")


@dataclass(frozen=True)
class Size:
    """Some work and its goals, of which 0 means none."""

    work: str
    measure: Callable[[Bench], Values]
    seconds: int = 0
    gigabytes: float = 0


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
    "new-batch": Size("`run`: the same again, with one new batch", partial(_new_batch, _MANY), 120, 4),
    "few-levels": Size("`run`: 200,000 rows, a category with 50 values", partial(_command, "run", _SHOPS)),
    "many-levels": Size("`run`: the same with 50,000 values", partial(_command, "run", replace(_SHOPS, levels=50_000))),
    "validate": Size("`validate`: a million rows of each", partial(_command, "validate", _TALL), 20, 2),
    "profile": Size("`profile`: a million rows of each", partial(_command, "profile", _TALL), 20, 2),
    "inbox": Size("`validate`: an inbox of 1,000 batches of 20 rows", partial(_inbox, False), 180),
    "inbox-next": Size("`validate`: the same again, with one more", partial(_inbox, True), 10),
    "predict-many": Size("`predict`: 10 million rows, 20 columns", partial(_predict, 10 * MILLION), 240, 1.5),
    "predict-few": Size("`predict`: 100 rows", partial(_predict, 100), 5),
    "impute-many": Size("`impute`: a million rows, 20 columns", partial(_impute, MILLION), 300, 4),
    "impute-few": Size("`impute`: 300 rows", partial(_impute, 300)),
}


def measure(name: str, method: str, seed: int) -> Values:
    with TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        bench.dagan("run", *bench.inputs(Tables(100, 3)), "--effort=fast", "--name=earlier")
        return SIZES[name].measure(bench)
