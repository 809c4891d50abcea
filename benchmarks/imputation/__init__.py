"""The imputer beside its peers: `python -m benchmarks.imputation --help`."""
