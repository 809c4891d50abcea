"""The Prefect events that users' automations can act on."""

from typing import Any, Literal

from dagan.tasks.runtime.home import slug

Happening = Literal[
    "model.promoted", "model.awaiting-approval", "model.rolled-back", "batch.rejected", "target.silent", "run.failed"
]
# The one event that DAGAN listens for: it starts a check of the inbox.
BATCH_ARRIVED = "dagan.batch.arrived"


def emit(happening: Happening, model: str, **payload: Any) -> None:
    """Emit `dagan.<happening>` about a model. The payload must hold none of the user's rows."""
    from prefect.events import emit_event

    resource = {"prefect.resource.id": f"dagan.model.{slug(model)}", "prefect.resource.name": model}
    emit_event(f"dagan.{happening}", resource=resource, payload=payload)
