"""The hook that turns a failed flow run into an event."""

from typing import Any

from prefect import Flow, State
from prefect.client.schemas import FlowRun
from prefect.exceptions import TerminationSignal

from dagan.tasks.config.settings import RunSettings
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.runtime.events import emit


def emit_failure(flow: Flow[..., Any], flow_run: FlowRun, state: State) -> None:
    """Emit `dagan.run.failed`, unless the run was only stopped, as it is when the service restarts."""
    if state.is_crashed() and isinstance(state.data, KeyboardInterrupt | TerminationSignal):
        return
    try:
        model = (
            flow_run.parameters.get("name")
            or Workspace.of_flow().resolve(RunSettings(**flow_run.parameters.get("settings", {}))).model
        )
    except ValueError:
        # The settings themselves are why the run failed.
        model = flow.name
    emit("run.failed", model, flow=flow.name, flow_run=str(flow_run.id), cause=state.message)
