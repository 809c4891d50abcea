"""The pipeline's stages as cached Prefect tasks, with the store, the tracking and the registry behind them."""

import os

# Prefect, MLflow and Great Expectations read these when they are first imported. A user's own value wins.
LIBRARY_ENVIRONMENT = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    # MLflow would otherwise retry an unreachable server for four minutes.
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # A uv project in the working folder is the user's, and no part of a model's requirements.
    "MLFLOW_UV_AUTO_DETECT": "false",
}

for _name, _value in LIBRARY_ENVIRONMENT.items():
    os.environ.setdefault(_name, _value)
