"""Starting Prefect's and MLflow's own servers on loopback, as children that never outlive this process."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from dagan.deployments.supervised_child import GRACE_SECONDS
from dagan.tasks.registry.client import database_in_url, tracking_uri
from dagan.tasks.runtime.errors import ServiceError
from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.serving import credentials

LOOPBACK = "127.0.0.1"
CREDENTIALS_VARIABLE = "DAGAN_SERVER_CREDENTIALS"
_STARTUP_SECONDS = 300
# Every idle check emits these. Kept for Prefect's usual week they would be most of the database.
_ROUTINE_EVENTS = ("Scheduled", "Late", "Pending", "Submitting", "Running", "heartbeat", "Idle")
_ROUTINE_EVENT_SECONDS = 3600
_LONGEST_LOG = 10 * 2**20


@dataclass(frozen=True)
class Child:
    """A process that may still be starting. Without a `log` it writes to this process's own output."""

    name: str
    process: subprocess.Popen[bytes]
    is_ready: Callable[[], bool]
    log: Path | None

    def wait(self) -> None:
        """Return once it is ready."""
        deadline = time.monotonic() + _STARTUP_SECONDS
        while not self.is_ready():
            self.confirm_running()
            if time.monotonic() > deadline:
                raise ServiceError(f"{self.name} did not start in {_STARTUP_SECONDS} s. See {self.log or 'above'}.")
            time.sleep(0.05)

    def confirm_running(self) -> None:
        if self.process.poll() is not None:
            raise ServiceError(f"{self.name} has stopped. See {self.log or 'its messages above'}.")


def answers(url: str) -> bool:
    """Whether a server on this machine is up. No proxy is asked."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
            return True
    except OSError:
        return False


def free_address(port: int = 0) -> str:
    """The loopback address of `port` if nothing listens there, or of any free port for 0."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError as error:
            raise ServiceError(
                f"Port {port} cannot be used: {error.strerror}. Choose another with --port or --mlflow-port."
            ) from None
        return f"http://{LOOPBACK}:{probe.getsockname()[1]}"


def prefect_server(home: Home, url: str, temporary: bool) -> AbstractContextManager[Child]:
    """Prefect's server on the home's database. A `temporary` one has no UI, and schedules nothing."""
    port, folder = urlsplit(url).port, home.folder("prefect")
    defaults = {
        # A connection URL of the user's takes precedence over these two.
        "PREFECT_SERVER_DATABASE_DRIVER": "sqlite+aiosqlite",
        "PREFECT_SERVER_DATABASE_NAME": database_in_url(folder / "prefect.db"),
        # By default any page open in a browser on this machine could call the API.
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"{url},http://localhost:{port}",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # Three checks of the inbox are scheduled ahead, not a hundred.
        "PREFECT_SERVER_SERVICES_SCHEDULER_MIN_SCHEDULED_TIME": "PT20S",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "10",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_EVENT_RETENTION_OVERRIDES": json.dumps(
            {f"prefect.flow-run.{state}": _ROUTINE_EVENT_SECONDS for state in _ROUTINE_EVENTS}
        ),
    }
    fixed = {"PREFECT_SERVER_UI_API_URL": "/api", "PREFECT_SERVER_API_AUTH_STRING": credentials(home)}
    application = f"dagan.deployments.prefect_app:{'temporary' if temporary else 'lasting'}"
    environment, log = defaults | dict(os.environ) | fixed, home.folder("logs") / "prefect-server.log"
    arguments = _uvicorn(application, url)
    return supervised("Prefect's server", arguments, environment, lambda: answers(f"{url}/api/health"), log)


def mlflow_server(home: Home, url: str) -> AbstractContextManager[Child]:
    """MLflow's server and UI on the home's registry."""
    defaults = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    # In the environment, passwords stay out of the process list.
    fixed = {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(home),
        "MLFLOW_ARTIFACTS_DESTINATION": home.folder("mlartifacts").as_uri(),
        CREDENTIALS_VARIABLE: credentials(home),
    }
    environment, log = defaults | dict(os.environ) | fixed, home.folder("logs") / "mlflow-server.log"
    arguments = _uvicorn("dagan.deployments.mlflow_app:create", url)
    return supervised("MLflow's server", arguments, environment, lambda: answers(f"{url}/health"), log)


def _uvicorn(factory: str, url: str) -> list[str]:
    address = ["--host", LOOPBACK, "--port", str(urlsplit(url).port), "--workers", "1"]
    return ["uvicorn", "--factory", factory, *address, "--log-level", "warning", "--timeout-graceful-shutdown", "3"]


@contextmanager
def supervised(
    name: str, arguments: list[str], environment: dict[str, str], is_ready: Callable[[], bool], log: Path | None
) -> Iterator[Child]:
    """Run `python -m <arguments>` until the block ends, or this process does.

    One with a `log` is a server, which writes only in the home, so its files are private.
    """
    with ExitStack() as files:
        mode = "wb" if log and log.exists() and log.stat().st_size > _LONGEST_LOG else "ab"
        output = files.enter_context(log.open(mode)) if log else sys.stderr
        # In a session of its own, a server survives Ctrl-C long enough to record how the run ended.
        # -P keeps the working folder off the import path, where a user's `mlflow/` would hide the library.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "dagan.deployments.supervised_child", *arguments],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment,
            start_new_session=True,
            umask=0o077 if log else -1,
        )
    try:
        yield Child(name, process, is_ready, log)
    finally:
        try:
            process.communicate(timeout=GRACE_SECONDS + 2)
        except subprocess.TimeoutExpired:
            process.kill()
