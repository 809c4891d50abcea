"""The `dagan` command. Its modules import nothing heavy until a command runs, so that `--help` is instant."""

import gc
import logging
import os
import warnings

import typer

from dagan.cli import champion, clean, demo, impute, serve, stages
from dagan.cli.failures import exit_statuses

app = typer.Typer(
    help="Adapt a classifier to sites whose values go missing in another pattern, from their unlabelled rows.",
    epilog="Exit status: 0 when the command did its job, promoted or not; 2 for refused input; 1 for other failures.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for _panel, _commands in {
    "Train": [stages.run, serve.serve, demo.demo],
    "Use and manage models": [
        champion.predict,
        champion.status,
        champion.promote,
        champion.rollback,
        champion.retire,
        clean.clean,
    ],
    "Fill gaps": [impute.impute],
    "Stop after one stage": [stages.validate, stages.profile, stages.augment],
}.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(f"dagan {metadata.version('dagan')}")
        raise typer.Exit


@app.callback()
def _root(version: bool = typer.Option(False, "--version", callback=_print_version, help="Show the version.")) -> None:
    pass


def main() -> None:
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    # It prints the traceback of each database error that it then raises, and which the command words in one line.
    logging.getLogger("mlflow.store.db.utils").addFilter(lambda record: False)
    if "PYTHONWARNINGS" not in os.environ:
        warnings.simplefilter("ignore")
    # The libraries import millions of long-lived objects. Scanning them again and again, and once more at exit,
    # costs a fifth of a short command's time.
    gc.set_threshold(50_000)
    try:
        with exit_statuses():
            app(prog_name="dagan")
    finally:
        gc.freeze()
