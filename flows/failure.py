"""The hook that turns a failed flow run into an event."""

from typing import Any

from prefect import Flow, State
from prefect.client.schemas import FlowRun

from dagan.tasks.config import resolved
from dagan.tasks.events import announce
from dagan.tasks.settings import RunSettings

# Only its message tells why Prefect counts a run as crashed.
_STOPPED = ("SIGTERM", "termination signal", "interrupt signal")


def announce_failure(flow: Flow[..., Any], flow_run: FlowRun, state: State) -> None:
    """Emit `dagan.run.failed`, unless the run was only stopped, as it is when the service restarts."""
    if state.is_crashed() and any(sign in (state.message or "") for sign in _STOPPED):
        return
    try:
        model = (
            flow_run.parameters.get("name") or resolved(RunSettings(**flow_run.parameters.get("settings", {}))).model
        )
    except ValueError:
        # The settings themselves are why the run failed.
        model = flow.name
    announce("run.failed", model, flow=flow.name, flow_run=str(flow_run.id), cause=state.message)
