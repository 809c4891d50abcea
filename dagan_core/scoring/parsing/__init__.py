"""The rules by which raw cells and headers are read."""
