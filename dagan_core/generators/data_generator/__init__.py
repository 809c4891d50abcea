"""The data generators, which draw values for missing cells."""
