"""From stored measurements to the tables and the plot of docs/benchmarks.md."""
