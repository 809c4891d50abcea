"""The last stage: a run's HTML report, its record in MLflow, and its summary for Prefect's UI."""
