"""Finding a Prefect server for one command: the user's, that of `dagan serve`, or a temporary one.

Prefect reads its settings when it is imported, so all of this comes first.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dagan.deployments.servers import LOOPBACK, free_address, prefect_server
from dagan.tasks.cache.eviction import using_cache
from dagan.tasks.config.privacy import OWN_SERVER_VARIABLE
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.registry.client import without_password
from dagan.tasks.runtime import progress
from dagan.tasks.runtime.errors import ServiceError
from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.serving import Serving, credentials, is_same_server


def configured_server() -> str:
    """The API that the user has set for Prefect: in the environment, a profile or a file of settings. Or else ""."""
    if "PREFECT_API_URL" in os.environ:
        return os.environ["PREFECT_API_URL"]
    profiles = (
        os.environ.get("PREFECT_PROFILES_PATH") or f"{os.environ.get('PREFECT_HOME', '~/.prefect')}/profiles.toml"
    )
    # Importing Prefect takes a second, in which a temporary server could be starting.
    if not any(Path(file).expanduser().is_file() for file in (profiles, ".env", "prefect.toml", "pyproject.toml")):
        return ""
    from prefect.settings import get_current_settings

    return get_current_settings().api.url or ""


def use_own_server(home: Home, url: str) -> None:
    """Point Prefect, in this process and its children, at a server that keeps its database in the home."""
    os.environ["PREFECT_HOME"] = str(home.folder("prefect"))
    os.environ.pop("PREFECT_PROFILE", None)
    os.environ["PREFECT_API_URL"] = os.environ[OWN_SERVER_VARIABLE] = f"{url}/api"
    os.environ["PREFECT_API_AUTH_STRING"] = credentials(home)
    os.environ["PREFECT_UI_URL"] = url
    bypassed = [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK]
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, bypassed))
    if context := sys.modules.get("prefect.context"):
        context.refresh_global_settings_context()


def join_running_server(home: Home) -> bool:
    """Use the user's Prefect server or that of `dagan serve`. False if there is neither."""
    configured, own = configured_server(), Serving.current(home).prefect_url
    if own and (not configured or is_same_server(configured, own)):
        use_own_server(home, own)
    return bool(configured or own)


@contextmanager
def flow_session(workspace: Workspace) -> Iterator[Callable[[], None]]:
    """A block in which flows use the workspace, and the cache keeps their results.

    A temporary server starts in the background. Call the function that is yielded, which waits for it, before a flow.
    """
    home = workspace.home
    with using_cache(workspace), workspace.handed_to_flows(), ExitStack() as running, ExitStack() as starting:
        starting.enter_context(progress.step("Start up"))
        server = None
        if join_running_server(home):
            confirm_reachable()
        else:
            url = free_address()
            use_own_server(home, url)
            # Two servers that start at once would race on the database's migrations.
            starting.enter_context(home.lock("prefect"))
            server = running.enter_context(prefect_server(home, url, temporary=True))

        def wait() -> None:
            if server:
                server.wait()
            starting.close()
            running.callback(flush_to_server)

        yield wait


@contextmanager
def emitting_events(home: Home) -> Iterator[None]:
    """A block whose events reach a running Prefect server. Without one it runs all the same: a rollback is urgent."""
    if not (running := join_running_server(home)):
        os.environ["PREFECT_HOME"] = str(home.folder("prefect"))
    elif fault := _fault():
        running = False
        print(f"Warning: no automation will hear of this. {fault}", file=sys.stderr)
    from prefect.settings import temporary_settings

    with temporary_settings({} if running else {"api.url": "", "server.ephemeral.enabled": False}):
        yield
        flush_to_server()


def confirm_reachable() -> None:
    if fault := _fault():
        raise ServiceError(fault)


def _fault() -> str | None:
    """Why the server in Prefect's settings cannot be used."""
    from httpx import HTTPError, HTTPStatusError
    from prefect import get_client
    from prefect.settings import get_current_settings

    url = without_password(get_current_settings().api.url or "")
    try:
        # The health check asks for no credentials. The client's own context would fail less clearly.
        get_client(sync_client=True).hello()
    except HTTPError as error:
        status = error.response.status_code if isinstance(error, HTTPStatusError) else None
        if status in (401, 403):
            return (
                f"Prefect at {url} refused the credentials. "
                "Set PREFECT_API_AUTH_STRING to user:password, or for Prefect Cloud run `prefect cloud login`."
            )
        return (
            f"Prefect at {url} cannot be reached: {f'status {status}' if status else error}. "
            'Start it, or set PREFECT_API_URL="" to use the home\'s own server.'
        )
    return None


def flush_to_server() -> None:
    """Task runs, events and logs are sent in the background."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all(timeout=10)
    APILogWorker.drain_all(timeout=10)
