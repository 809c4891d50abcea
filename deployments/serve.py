"""Everything that unattended operation needs, started and stopped together."""

import os
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from dagan.deployments.servers import Child, free_address, mlflow_server, prefect_server, supervised
from dagan.deployments.session import configured_server, confirm_reachable, use_own_server
from dagan.tasks.cache.eviction import using_cache
from dagan.tasks.cache.store import Store
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.registry.client import connect, is_server, tracking_uri, without_password
from dagan.tasks.runtime.errors import ServiceError
from dagan.tasks.runtime.files import require_inbox
from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.serving import Serving, password_file
from dagan_core.scoring.errors import InputError


@dataclass(frozen=True)
class Addresses:
    """Where the two UIs are, and the file with their password. There is none if both servers are the user's."""

    prefect: str
    mlflow: str
    password: Path | None


def serve(
    workspace: Workspace, settings: RunSettings, port: int, mlflow_port: int, ready: Callable[[Addresses], None]
) -> None:
    """Run the servers that the user has not supplied, and the deployments, until Ctrl-C or SIGTERM."""
    if not settings.inbox:
        raise InputError("No inbox is named. Give --inbox DIR, or `inbox` in the config file.")
    home = workspace.home
    home.prepare()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A shell that starts a command in the background tells it to ignore SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        try:
            stack.enter_context(home.lock("serve").acquire(timeout=2))
        except Timeout:
            raise ServiceError(f"`dagan serve` is already running on {home.root}. Give another --home.") from None
        Serving.erase(home.root)
        serving = Serving(
            prefect_url="" if configured_server() else free_address(port),
            mlflow_url="" if is_server(tracking_uri(home)) else free_address(mlflow_port),
        )
        children = [*_start_servers(stack, workspace, serving, settings), _start_runner(stack, workspace, settings)]
        home.protect()
        ready(_addresses(home, serving))
        while True:
            time.sleep(1)
            for child in children:
                child.confirm_running()


def _addresses(home: Home, serving: Serving) -> Addresses:
    from prefect.settings import get_current_settings

    return Addresses(
        prefect=serving.prefect_url or without_password(get_current_settings().ui_url or ""),
        mlflow=serving.mlflow_url or without_password(tracking_uri(home)),
        password=password_file(home) if serving.prefect_url or serving.mlflow_url else None,
    )


def _start_servers(stack: ExitStack, workspace: Workspace, serving: Serving, settings: RunSettings) -> list[Child]:
    """Start those that have an address, check the inputs meanwhile, and tell other commands where they are."""
    home, servers = workspace.home, []
    with home.lock("prefect"):
        if serving.prefect_url:
            use_own_server(home, serving.prefect_url)
            servers.append(stack.enter_context(prefect_server(home, serving.prefect_url, temporary=False)))
        _check_inputs(workspace, settings)
        connect(home)
        if serving.mlflow_url:
            servers.append(stack.enter_context(mlflow_server(home, serving.mlflow_url)))
        for server in servers:
            server.wait()
        confirm_reachable()
        serving.write(home.root)
        stack.callback(Serving.erase, home.root)
    return servers


def _start_runner(stack: ExitStack, workspace: Workspace, settings: RunSettings) -> Child:
    started = Path(stack.enter_context(tempfile.TemporaryDirectory()), "started")
    arguments = ["dagan.deployments.runner", settings.model_dump_json(), str(started)]
    # Failures belong in the service's own log; the rest is in the UI.
    environment = dict(os.environ) | workspace.environment | {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "ERROR"}
    runner = stack.enter_context(supervised("The flow runner", arguments, environment, started.exists, None))
    runner.wait()
    return runner


def _check_inputs(workspace: Workspace, settings: RunSettings) -> None:
    """Refuse now what would otherwise fail every check of the inbox."""
    from prefect.schedules import Cron

    from dagan.tasks.validate.read_ahead import read_source_now

    with using_cache(workspace):
        read_source_now(Store(workspace.store_url), settings)
    if estimator := workspace.config.estimator:
        estimator.build()
    if settings.watch.cron:
        try:
            Cron(settings.watch.cron)
        except ValueError as error:
            raise InputError(f"`watch.cron`: {error}.") from None
    if "://" not in settings.inbox and not Path(settings.inbox).exists():
        Path(settings.inbox).mkdir(parents=True)
    require_inbox(settings.inbox)
