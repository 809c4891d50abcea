"""Everything that a trained classifier needs to answer, on numpy, pandas and LightGBM alone.

Each registered version carries a copy of this package and imports it under a name of its own, so the modules here
import one another relatively and nothing else from the project.
"""
