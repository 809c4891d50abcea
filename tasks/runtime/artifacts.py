"""What a flow run shows in Prefect's UI."""

from prefect.artifacts import create_link_artifact, create_markdown_artifact

from dagan.tasks.runtime.home import slug


def show(model: str, topic: str, markdown: str) -> None:
    """Prefect renders raw HTML, so users' text in `markdown` must have been escaped."""
    create_markdown_artifact(markdown, key=_key(model, topic))


def show_link(model: str, topic: str, url: str, text: str) -> None:
    create_link_artifact(url, text, key=_key(model, topic))


def _key(model: str, topic: str) -> str:
    return f"{slug(model)}-{topic}".replace("_", "-")
