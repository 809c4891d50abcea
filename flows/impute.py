"""The flow that fills a table's gaps."""

from prefect import flow

from dagan.flows.execution.failure import emit_failure
from dagan.flows.execution.run_lock import run_lock
from dagan.tasks.cache.store import Store
from dagan.tasks.config.impute_settings import ImputeSettings
from dagan.tasks.config.privacy import withholding_cells
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.impute.register import record_run, register_imputer
from dagan.tasks.impute.result import Imputed, Quality
from dagan.tasks.impute.stages import Notes, evaluate_imputer, fill, fit_imputer, load_imputer, validate_table
from dagan.tasks.registry.registry import Registry
from dagan.tasks.registry.tracking import tracked_run
from dagan.tasks.runtime.files import InputFile, require_inputs
from dagan_core.tables.reading import read_table
from dagan_core.tables.writing import check_writable, write_table


@flow(name="impute", on_failure=[emit_failure], on_crashed=[emit_failure])
def impute(settings: ImputeSettings) -> Imputed:
    """Validate a table, fit and evaluate an imputer, fill the table's gaps, and register the imputer."""
    settings, workspace = settings.anchored(), Workspace.of_flow()
    require_inputs(settings.file, settings.train)
    check_writable(settings.out)
    file, train = InputFile.at(settings.file), InputFile.at(settings.train or settings.file)
    with withholding_cells(workspace.rows_must_stay, "Impute"):
        with run_lock(workspace, settings.model), tracked_run(workspace.home, settings.model) as run:
            registry = Registry.of_kind(workspace.home, settings.model, "imputer")
            validated = validate_table(workspace, file, train, settings.imputer, settings.table)
            fitted = fit_imputer(workspace, train, settings.imputer, settings.table)
            quality = evaluate_imputer(workspace, fitted).result(Quality)
            notes = [*validated.result(Notes).notes, *fitted.result(Notes).notes]
            rows = read_table(file.location, settings.table)
            filled, result = fill(load_imputer(fitted), quality, rows, file.location, settings.out, notes)
            result.name, result.version = settings.model, register_imputer(registry, run, fitted)
            record_run(run, settings, quality, result)
        # Last of all, because the output may be the input: a run that fails has changed nothing.
        file.confirm_unchanged()
        write_table(filled, settings.out)
    return result


def validate_ahead(store: Store, settings: ImputeSettings) -> None:
    """Validate outside the flow, so that a bad request is refused without waiting for a server."""
    files = InputFile.at(settings.file), InputFile.at(settings.train or settings.file)
    inputs = *files, settings.imputer, settings.table
    if not validate_table.stored(store, *inputs):
        validate_table.compute(store, *inputs)
