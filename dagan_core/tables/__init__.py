"""Reading and writing tables, and inferring their schema. Names load on first use, so that `settings` stays light."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dagan_core.tables.files import list_batches, prefix_errors
    from dagan_core.tables.inference import infer_schema
    from dagan_core.tables.reading import read_chunks, read_table
    from dagan_core.tables.settings import TableSettings
    from dagan_core.tables.writing import check_writable, write_table

_MODULES = {
    "TableSettings": "settings",
    "check_writable": "writing",
    "infer_schema": "inference",
    "list_batches": "files",
    "prefix_errors": "files",
    "read_chunks": "reading",
    "read_table": "reading",
    "write_table": "writing",
}
__all__ = [
    "TableSettings",
    "check_writable",
    "infer_schema",
    "list_batches",
    "prefix_errors",
    "read_chunks",
    "read_table",
    "write_table",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
