"""MLflow's server as an ASGI application, behind one password.

MLflow's own authentication keeps a database of users and their permissions, which one owner has no use for.
"""

import hmac
import os
from base64 import b64encode

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from dagan.deployments.servers import CREDENTIALS_VARIABLE


def create() -> ASGIApp:
    from mlflow.server import constants

    # What `mlflow server` tells the process that serves.
    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = os.environ["MLFLOW_BACKEND_STORE_URI"]
    os.environ[constants.ARTIFACTS_DESTINATION_ENV_VAR] = os.environ["MLFLOW_ARTIFACTS_DESTINATION"]
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = "mlflow-artifacts:/"
    os.environ[constants.SERVE_ARTIFACTS_ENV_VAR] = "true"
    from mlflow.server.fastapi_app import app
    from mlflow.server.handlers import initialize_backend_stores

    initialize_backend_stores()
    return asking_for(os.environ.pop(CREDENTIALS_VARIABLE), app)


def asking_for(credentials: str, app: ASGIApp) -> ASGIApp:
    """HTTP basic authentication, which browsers and MLflow's client both know, for all but the health check."""
    expected = b"Basic " + b64encode(credentials.encode())
    refusal = PlainTextResponse("A password is needed.", 401, {"WWW-Authenticate": 'Basic realm="DAGAN"'})

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] == "/health"
        if is_open or hmac.compare_digest(Headers(scope=scope).get("authorization", "").encode(), expected):
            await app(scope, receive, send)
        else:
            await refusal(scope, receive, send)

    return application
