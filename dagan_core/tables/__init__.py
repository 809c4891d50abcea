"""Reading and writing tables, and inferring their schema."""

import lazy_loader

# The names in __init__.pyi load on first use, so that importing `settings` or `atomic` does not import pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
