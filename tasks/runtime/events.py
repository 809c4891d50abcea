"""What a run tells Prefect: events that users' automations can act on, and artifacts for its UI."""

from typing import Any, Literal

from dagan.tasks.runtime.home import slug

EventName = Literal[
    "model.promoted", "model.awaiting-approval", "model.rolled-back", "batch.rejected", "target.silent", "run.failed"
]
# The one event that DAGAN listens for: it starts a check of the inbox.
BATCH_ARRIVED = "dagan.batch.arrived"


def emit(event: EventName, model: str, **payload: Any) -> None:
    """Emit `dagan.<event>` about a model. The payload must hold none of the user's rows."""
    from prefect.events import emit_event
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    if not (settings.api.url or settings.server.ephemeral.enabled):
        # With no server to send it to, Prefect would log a traceback.
        return
    resource = {"prefect.resource.id": f"dagan.model.{model}", "prefect.resource.name": model}
    emit_event(f"dagan.{event}", resource=resource, payload=payload)


def show(model: str, topic: str, markdown: str) -> None:
    """Prefect renders raw HTML, so users' text in `markdown` must have been escaped."""
    from prefect.artifacts import create_markdown_artifact

    create_markdown_artifact(markdown, key=_artifact_key(model, topic))


def show_link(model: str, topic: str, url: str, text: str) -> None:
    from prefect.artifacts import create_link_artifact

    create_link_artifact(url, text, key=_artifact_key(model, topic))


def _artifact_key(model: str, topic: str) -> str:
    return f"{slug(model)}-{topic}".replace("_", "-")
