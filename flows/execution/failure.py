"""The hook that turns a failed flow run into an event."""

from typing import Any

from prefect import Flow, State
from prefect.client.schemas import FlowRun

from dagan.tasks.config.file import resolved
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.runtime.events import emit

# Only its message tells why Prefect counts a run as crashed.
_STOPPED = ("SIGTERM", "termination signal", "interrupt signal")


def emit_failure(flow: Flow[..., Any], flow_run: FlowRun, state: State) -> None:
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
    emit("run.failed", model, flow=flow.name, flow_run=str(flow_run.id), cause=state.message)
