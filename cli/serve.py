"""`dagan serve`."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from dagan.cli.options import run_options, taking
from dagan.cli.terminal import say

if TYPE_CHECKING:
    from dagan.tasks.config.settings import RunSettings
    from dagan.tasks.config.workspace import Workspace


@taking(run_options)
def serve(
    workspace: "Workspace",
    settings: "RunSettings",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="Prefect's port; 0 takes a free one.")] = 4200,
    mlflow_port: Annotated[int, Option(metavar="N", min=0, max=65535, help="MLflow's port.")] = 5000,
) -> None:
    """Watch an inbox and retrain unattended, with the Prefect and MLflow UIs on loopback.

    Example: dagan serve --source train.csv --label outcome --inbox inbox

    Both ask for a password, which is kept in the home. Ctrl-C or SIGTERM stops everything.

    If PREFECT_API_URL, Prefect's active profile or MLFLOW_TRACKING_URI names a server, that one is used.
    """
    from dagan.deployments import serve as service
    from dagan.tasks.runtime.serving import USER

    def ready(addresses: service.Addresses) -> None:
        watch = settings.watch
        schedule = f"on the schedule {watch.cron}" if watch.cron else f"every {watch.every_seconds:g} s"
        say(f"Prefect: {addresses.prefect}\nMLflow:  {addresses.mlflow}")
        if addresses.password:
            say(f"The user name is {USER}, and the password is in {addresses.password}")
        say(f"Watching {settings.inbox} {schedule} for the model {settings.model}. Ctrl-C stops.")

    print("Starting the servers.", file=sys.stderr)
    service.serve(workspace, settings, port, mlflow_port, ready)
