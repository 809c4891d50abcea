"""The start of validation, run outside any flow while Prefect's server is still starting."""

from dagan.tasks.cache.store import Entry, Store
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.runtime.files import InputFile
from dagan.tasks.validate.batches import check_batch, derive_suite, read_suite
from dagan.tasks.validate.checking import named_files
from dagan.tasks.validate.source import read_source


def read_source_now(store: Store, settings: RunSettings) -> Entry:
    """Read the source, so that a bad one is refused without waiting for a server."""
    inputs = InputFile.at(settings.source), settings.label, settings.table
    return read_source.stored(store, *inputs) or read_source.compute(store, *inputs)


def read_ahead(store: Store, settings: RunSettings) -> None:
    """Read the source, and import Great Expectations if a batch is sure to need it."""
    files, source = named_files(settings), read_source_now(store, settings)
    suite = (
        read_suite.stored(store, InputFile.at(settings.suite)) if settings.suite else derive_suite.stored(store, source)
    )
    if not suite or not all(
        check_batch.stored(store, source, suite, InputFile.at(file.location), settings.table, file.role == "labels")
        for file in files
    ):
        check_batch.import_code()
