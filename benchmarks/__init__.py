"""Measurements of the product. `python -m benchmarks --help` lists the suites."""
