"""Fill gaps in tables of numbers, categories, dates and text. Names load on first use, so `settings` stays light."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
