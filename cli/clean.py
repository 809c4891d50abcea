"""`dagan clean`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from dagan.cli.options import Json, home_options, taking
from dagan.cli.terminal import say, working

if TYPE_CHECKING:
    from dagan.tasks.config.workspace import Workspace


@taking(home_options)
def clean(
    workspace: "Workspace",
    _: object,
    keep: Annotated[float, Option(metavar="GB", min=0, help="Keep so much of what was used most recently.")] = 0,
    as_json: Json = False,
) -> None:
    """Empty the cache, once no run is using it. Registered versions, reports and the inbox's records stay."""
    from rich.filesize import decimal

    from dagan.tasks.cache import eviction

    with working():
        cleaned = eviction.clean(workspace, keep * eviction.GIGABYTE)
    if as_json:
        print(cleaned.model_dump_json(indent=2))
    else:
        say(
            f"Removed {cleaned.removed:,} cached results ({decimal(cleaned.freed_bytes)}) from {cleaned.store}. "
            f"{cleaned.kept:,} are left ({decimal(cleaned.kept_bytes)})."
        )
