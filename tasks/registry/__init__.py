"""MLflow: tracked runs, registered versions, and the champion alias."""
