"""The flow that fills a table's gaps."""

from prefect import flow

from dagan.flows.execution.failure import emit_failure
from dagan.flows.execution.run_lock import run_lock
from dagan.tasks.config.file import current_store
from dagan.tasks.config.privacy import rows_must_stay, withholding_cells
from dagan.tasks.impute.register import record_run, register_imputer
from dagan.tasks.impute.result import Imputed, ImputeSettings, Quality
from dagan.tasks.impute.stages import Notes, evaluate_imputer, fill, fit_imputer, load_imputer, validate_table
from dagan.tasks.registry.registry import Registry
from dagan.tasks.registry.tracking import tracked_run
from dagan.tasks.runtime.files import InputFile, require_inputs
from dagan.tasks.runtime.home import Home
from dagan_core.tables.reading import read_table
from dagan_core.tables.writing import check_writable, write_table


@flow(name="impute", on_failure=[emit_failure], on_crashed=[emit_failure])
def impute(settings: ImputeSettings) -> Imputed:
    """Validate a table, fit and evaluate an imputer, fill the table's gaps, and register the imputer."""
    settings, home = settings.anchored(), Home.current()
    require_inputs(settings.file, settings.train)
    check_writable(settings.out)
    file, train = InputFile.at(settings.file), InputFile.at(settings.train or settings.file)
    with withholding_cells(rows_must_stay(), "Impute"):
        with run_lock(home, settings.model), tracked_run(home, settings.model) as run:
            registry = Registry(home, settings.model)
            registry.require_kind("imputer")
            validated = validate_table(file, train, settings.imputer, settings.table)
            fitted = fit_imputer(train, settings.imputer, settings.table)
            quality = evaluate_imputer(fitted).result(Quality)
            notes = [*validated.result(Notes).notes, *fitted.result(Notes).notes]
            rows = read_table(file.location, settings.table)
            filled, result = fill(load_imputer(fitted), quality, rows, file.location, settings.out, notes)
            result.name, result.version = settings.model, register_imputer(registry, run, fitted)
            record_run(run, settings, quality, result)
        # Last of all, because the output may be the input: a run that fails has changed nothing.
        file.confirm_unchanged()
        write_table(filled, settings.out)
    return result


def validate_ahead(settings: ImputeSettings) -> None:
    """Validate outside the flow, so that a bad request is refused without waiting for a server."""
    files = InputFile.at(settings.file), InputFile.at(settings.train or settings.file)
    store, inputs = current_store(), (*files, settings.imputer, settings.table)
    if not validate_table.stored(store, *inputs):
        validate_table.compute(store, *inputs)
