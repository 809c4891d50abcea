"""Adapt a classifier to another pattern of missing values, and fill gaps in tables.

The names in `__init__.pyi` are imported when first used, so importing the package loads neither torch nor pandas.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
