"""The deployments of `dagan serve`, and the process that runs them."""

import asyncio
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

from prefect import Flow
from prefect.deployments.runner import EntrypointType, RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.runner import Runner

from dagan.flows.champion import promote, roll_back, score_batch
from dagan.flows.impute import impute
from dagan.flows.retrain import retrain
from dagan.flows.watch import watch_inbox
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.runtime.events import BATCH_ARRIVED
from dagan.tasks.runtime.home import slug


def deployments(settings: RunSettings) -> list[RunnerDeployment]:
    """One deployment of each flow, named after the model so that several models can share a server."""

    def deploy(flow: Flow[..., Any], **options: Any) -> RunnerDeployment:
        name = slug(settings.model)
        return RunnerDeployment.from_flow(flow, name, entrypoint_type=EntrypointType.MODULE_PATH, **options)

    run, model, watch = {"settings": settings.model_dump(mode="json")}, {"name": settings.model}, settings.watch
    schedule = {"cron": watch.cron} if watch.cron else {"interval": timedelta(seconds=watch.every_seconds)}
    return [
        deploy(retrain, parameters=run),
        deploy(watch_inbox, parameters=run, triggers=[DeploymentEventTrigger(expect={BATCH_ARRIVED})], **schedule),
        deploy(score_batch, parameters=model),
        deploy(promote, parameters=model),
        deploy(roll_back, parameters=model),
        deploy(impute),
    ]


async def _serve(settings: RunSettings, ready: Path) -> None:
    runner = Runner(name=f"dagan-{slug(settings.model)}", query_seconds=2, prefetch_seconds=2)
    for deployment in deployments(settings):
        await runner.aadd_deployment(deployment)
    ready.touch()
    await runner.start()


if __name__ == "__main__":
    asyncio.run(_serve(RunSettings.model_validate_json(sys.argv[1]), Path(sys.argv[2])))
