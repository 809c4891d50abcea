"""Finding a Prefect server for one command: the user's, that of `dagan serve`, or a temporary one.

Prefect reads its settings when it is imported, so all of this must come first.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from dagan.deployments.servers import LOOPBACK, free_address, prefect_server
from dagan.tasks.cache.eviction import using_cache
from dagan.tasks.config.privacy import OWN_SERVER_VARIABLE
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.registry.client import without_password
from dagan.tasks.runtime import progress
from dagan.tasks.runtime.errors import ServiceError
from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.serving import Serving


def use_own_server(home: Home, url: str) -> None:
    """Point Prefect, in this process and its children, at a server that keeps its database in the home."""
    os.environ["PREFECT_HOME"] = str(home.folder("prefect"))
    os.environ["PREFECT_API_URL"] = os.environ[OWN_SERVER_VARIABLE] = f"{url}/api"
    os.environ["PREFECT_UI_URL"] = url
    bypassed = [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK]
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, bypassed))


def join_running_server(home: Home) -> bool:
    """Use the user's Prefect server or that of `dagan serve`. False if there is neither."""
    if os.environ.get("PREFECT_API_URL"):
        return True
    if url := Serving.current(home).prefect_url:
        use_own_server(home, url)
    return bool(url)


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
    """A block whose events reach a running Prefect server. With none running, no automation could hear them."""
    if not join_running_server(home):
        os.environ["PREFECT_HOME"] = str(home.folder("prefect"))
        os.environ["PREFECT_SERVER_EPHEMERAL_ENABLED"] = "false"
    yield
    flush_to_server()


def confirm_reachable() -> None:
    from prefect import get_client

    # The client's own context would check the server's version first, and fail less clearly.
    if fault := get_client(sync_client=True).api_healthcheck():
        url = without_password(os.environ["PREFECT_API_URL"])
        raise ServiceError(f"Prefect at {url} cannot be reached: {fault}. Start it, or unset PREFECT_API_URL.")


def flush_to_server() -> None:
    """Task runs, events and logs are sent in the background."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all(timeout=10)
    APILogWorker.drain_all(timeout=10)
