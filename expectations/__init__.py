"""Deriving a Great Expectations suite from the source, and deciding each batch by it.

Great Expectations takes seconds to import, so that happens only when a suite is loaded or run.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dagan.expectations.verdict import Finding, Verdict

if TYPE_CHECKING:
    from dagan.expectations.checking import CheckedBatch, check_batch
    from dagan.expectations.suite import derive_suite, load_suite

_MODULES = {"CheckedBatch": "checking", "check_batch": "checking", "derive_suite": "suite", "load_suite": "suite"}
__all__ = ["CheckedBatch", "Finding", "Verdict", "check_batch", "derive_suite", "load_suite"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
