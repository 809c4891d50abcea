"""Deriving a Great Expectations suite from the source, and deciding each batch by it.

Great Expectations takes seconds to import, so the names in `__init__.pyi` load on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
