"""The flow that fills a table's gaps."""

from prefect import flow

from dagan.flows.execution.failure import emit_failure
from dagan.flows.execution.run_lock import run_lock
from dagan.tasks.cache.store import Store
from dagan.tasks.config.impute_settings import ImputeSettings
from dagan.tasks.config.privacy import withholding_cells
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.impute import pipeline
from dagan.tasks.impute.register import record_run, register_imputer
from dagan.tasks.impute.result import Imputed
from dagan.tasks.registry.registry import Registry
from dagan.tasks.registry.tracking import tracked_run


@flow(name="impute", on_failure=[emit_failure], on_crashed=[emit_failure])
def impute(settings: ImputeSettings) -> Imputed:
    """Validate a table, fit and evaluate an imputer, fill the table's gaps, and register the imputer."""
    settings, workspace = settings.anchored(), Workspace.of_flow()
    with withholding_cells(workspace.rows_must_stay, "Impute"):
        with run_lock(workspace, settings.model), tracked_run(workspace.home, settings.model) as run:
            registry = Registry.of_kind(workspace.home, settings.model, "imputer")
            filled = pipeline.fill(settings, lambda stage, *inputs: stage(workspace, *inputs))
            result = register_imputer(registry, run, filled)
            record_run(run, filled, result)
        filled.write()
    return result


def validate_ahead(store: Store, settings: ImputeSettings) -> None:
    """Validate outside the flow, so that a bad request is refused without waiting for a server."""
    pipeline.validate(settings, lambda stage, *inputs: stage.stored(store, *inputs) or stage.compute(store, *inputs))
