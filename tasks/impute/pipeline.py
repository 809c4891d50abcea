"""Validate, fit, evaluate and fill: what `dagan impute` does, with or without the flow around it."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dagan.tasks.cache.stage import Stage
from dagan.tasks.cache.store import Entry, Store
from dagan.tasks.config.impute_settings import ImputeSettings
from dagan.tasks.impute.output import added_columns, as_output
from dagan.tasks.impute.result import FilledColumn, Imputed, Quality
from dagan.tasks.impute.stages import Notes, evaluate_imputer, fit_imputer, load_imputer, validate_table
from dagan.tasks.runtime import progress
from dagan.tasks.runtime.files import InputFile, require_inputs
from dagan_core.tables.files import prefix_errors
from dagan_core.tables.reading import read_table
from dagan_core.tables.writing import check_writable, write_table

if TYPE_CHECKING:
    from dagan_core.imputation import Filling

# Runs a stage on its inputs.
Runner = Callable[..., Entry]


@dataclass(frozen=True)
class Filled:
    """A table that is filled and not yet written."""

    settings: ImputeSettings
    file: InputFile
    train: InputFile
    fitted: Entry
    quality: Quality
    fillings: "list[Filling]"
    result: Imputed

    def write(self) -> None:
        """Call this last, because the output may be the input: a run that fails has then changed nothing."""
        self.file.confirm_unchanged()
        write_table(as_output(self.fillings, self.settings), self.settings.out)


def check_places(settings: ImputeSettings) -> None:
    """Refuse an input that is not there, and an output that would destroy more than a table."""
    require_inputs(settings.file, settings.train)
    check_writable(settings.out, settings.table)


def validate(settings: ImputeSettings, run: Runner) -> tuple[InputFile, InputFile, list[str]]:
    """The table to fill, the table to learn from, and the warnings about them, unless the request is refused."""
    check_places(settings)
    file = InputFile.at(settings.file)
    train = InputFile.at(settings.train) if settings.train else file
    validated = run(validate_table, file, train, settings.imputer, settings.table, added_columns(settings))
    return file, train, validated.result(Notes).notes


def fill(settings: ImputeSettings, run: Runner) -> Filled:
    file, train, notes = validate(settings, run)
    fitted = run(fit_imputer, train, settings.imputer, settings.table)
    quality = run(evaluate_imputer, fitted).result(Quality)
    with progress.step("Fill"):
        imputer, rows = load_imputer(fitted), read_table(file.location, settings.table)
        with prefix_errors(file.location):
            fillings = imputer.draw(rows, settings.draws) if settings.draws else [imputer.fill(rows)]
    columns = {
        str(name): FilledColumn(**counts, quality=quality.columns.get(str(name)))
        for name, counts in fillings[0].columns.to_dict("index").items()
    }
    notes += [*fitted.result(Notes).notes, *fillings[0].notes]
    result = Imputed(out=settings.out, rows=len(rows), columns=columns, notes=notes, draws=settings.draws)
    return Filled(settings, file, train, fitted, quality, fillings, result)


def fill_without_keeping(settings: ImputeSettings) -> Imputed:
    """Write the table, with no server, no cache and no registry."""
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(scratch)

        def run(stage: Stage, *inputs: Any) -> Entry:
            # `Stage.compute` would first digest and import all the code that the stage could need, which takes seconds.
            with progress.step(stage.title):
                content = store.write(stage.name, "result", lambda folder: stage.function(folder, *inputs))
            return Entry(store.locate(stage.name, "result"), content)

        filled = fill(settings, run)
    filled.write()
    return filled.result
