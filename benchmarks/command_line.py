"""The product as a user runs it: the `dagan` command, in a new home."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import pandas as pd
import psutil

from benchmarks.cases import stored_case, stored_files
from benchmarks.scores import Answer, Values, score

DAGAN = Path(sys.executable).with_name("dagan")
SERVERS = ("MLFLOW_TRACKING_URI", "PREFECT_API_URL")
SMALLEST_CASE = "heart"
POLL_SECONDS = 0.25


def measure(name: str, method: str, seed: int) -> Values:
    return time_commands(name, seed) if method == "cli_times" else run_and_predict(name, seed)


def run_and_predict(name: str, seed: int) -> Values:
    case = stored_case(name, seed)
    with TemporaryDirectory() as folder:
        home, queries, out = (Path(folder, file) for file in ("home", "queries.parquet", "predictions.parquet"))
        case.problem().queries.to_parquet(queries)
        seconds = timed_dagan(*run_arguments(name, seed, home))["seconds"]
        seconds += timed_dagan("predict", queries, "--out", out, "--home", home)["seconds"]
        predictions = pd.read_parquet(out)
    proba = pd.DataFrame({label: predictions[f"proba_{label}"] for label in case.source[case.label].unique()})
    return score(Answer(proba, predictions["prediction"].to_numpy()), case.truth) | {"seconds": round(seconds, 2)}


def time_commands(case: str, seed: int) -> Values:
    """Seconds and peak megabytes of each command. The used home has only run another case, so nothing is cached."""
    with TemporaryDirectory() as folder:
        home = Path(folder, "used")
        timed_dagan(*run_arguments(SMALLEST_CASE, seed, home))
        return {
            "fresh": timed_dagan(*run_arguments(case, seed, Path(folder, "fresh"))),
            "used": timed_dagan(*run_arguments(case, seed, home)),
            "repeated": timed_dagan(*run_arguments(case, seed, home)),
            "help": timed_dagan("--help"),
        }


def run_arguments(case: str, seed: int, home: Path) -> list[str]:
    entry, source, targets = stored_files(case)
    named = [f"--target={name}={path}" for name, path in targets.items()]
    return ["run", f"--source={source}", *named, f"--label={entry['label']}", f"--seed={seed}", f"--home={home}"]


def timed_dagan(*arguments: str | Path) -> Values:
    """Run the command on its own embedded servers, never on any that the environment names."""
    environment = {name: value for name, value in os.environ.items() if name not in SERVERS} | {"PREFECT_API_URL": ""}
    peak, start = 0, time.perf_counter()
    with TemporaryFile("w+", encoding="utf-8") as log:
        process = subprocess.Popen([DAGAN, *arguments], stdout=log, stderr=log, env=environment)
        while process.poll() is None:
            peak = max(peak, _resident_bytes(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS if time.perf_counter() - start > 1 else POLL_SECONDS / 10)
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"dagan {arguments[0]} ended with status {process.returncode}:\n{log.read()}")
    return {"seconds": round(seconds, 2), "megabytes": round(peak / 1e6)}


def _resident_bytes(pid: int) -> int:
    """The memory of a process and all that it started, or 0 if one of them has just ended."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    return 0
