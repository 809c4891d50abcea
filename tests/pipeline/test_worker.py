"""`prefect.yaml`. test_serve.py deploys it, and runs it on a process worker."""

from pathlib import Path

import yaml

from dagan.deployments.runner import deployments
from dagan.tasks.config.settings import RunSettings

LISTED = yaml.safe_load((Path(__file__).parents[2] / "prefect.yaml").read_text())["deployments"]


def test_prefect_yaml_holds_the_deployments_and_the_schedule_that_serve_makes():
    listed = {each["entrypoint"]: [s["interval"] for s in each.get("schedules", [])] for each in LISTED}
    made = {
        each.entrypoint: [s.schedule.interval.total_seconds() for s in each.schedules or []]
        for each in deployments(RunSettings(label="y"))
    }
    assert listed == made
