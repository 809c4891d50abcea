"""The MLflow run that records a flow run."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from prefect.runtime import flow_run
from prefect.utilities.urls import url_for

from dagan.tasks.registry.client import connect, is_server, reaching_mlflow, tracking_uri, without_password
from dagan.tasks.runtime.events import show_link
from dagan.tasks.runtime.home import Home, slug
from dagan.tasks.runtime.serving import Serving, is_same_server

if TYPE_CHECKING:
    from mlflow import MlflowClient

_LONGEST_PARAMETER = 6000


@dataclass(frozen=True)
class TrackedRun:
    """An open MLflow run. `url` is its page, where an MLflow UI is known."""

    client: "MlflowClient"
    id: str
    experiment: str
    url: str | None

    def log(
        self,
        parameters: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float] | None = None,
        curves: Mapping[str, list[tuple[int, float]]] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        """Log in one batch. Nested parameters get dotted names; names must be free of users' text."""
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        points = {name: [(0, value)] for name, value in (metrics or {}).items()} | dict(curves or {})
        self.client.log_batch(
            self.id,
            [Metric(name, value, now, step) for name, curve in points.items() for step, value in curve],
            [Param(name, text[:_LONGEST_PARAMETER]) for name, text in _flattened(parameters or {})],
            [RunTag(name, str(value)) for name, value in (tags or {}).items()],
        )

    def log_trial(self, name: str, parameters: Mapping[str, Any], metrics: Mapping[str, float]) -> None:
        """Record one setting that a search tried, as a nested run."""
        child = self.client.create_run(self.experiment, tags={"mlflow.parentRunId": self.id}, run_name=name)
        TrackedRun(self.client, child.info.run_id, self.experiment, None).log(parameters, metrics)
        self.client.set_terminated(child.info.run_id)


@contextmanager
def tracked_run(home: Home, model: str) -> Iterator[TrackedRun]:
    """Open a run in the model's experiment, linked with the current flow run both ways."""
    with reaching_mlflow(home):
        client = connect(home)
        experiment = _experiment(client, home, model)
        tags = {"prefect.flow_run_id": str(flow_run.id)}
        if page := url_for("flow-run", flow_run.id):
            tags |= {"prefect.url": page, "mlflow.note.content": f"[The Prefect run]({page})"}
        run_id = client.create_run(experiment, tags=tags, run_name=flow_run.name).info.run_id
        if not is_server(tracking_uri(home)):
            # The run's report shows example rows, and the folder above this one may be shared.
            home.folder("mlartifacts", slug(model), run_id)
        ui = _ui_address(home)
        url = f"{ui}/#/experiments/{experiment}/runs/{run_id}?workflowType=machine_learning" if ui else None
        if url:
            show_link(model, "mlflow-run", url, "Open the MLflow run")
        try:
            yield TrackedRun(client, run_id, experiment, url)
        except BaseException:
            # If MLflow itself is what failed, the first error says more than this one would.
            with suppress(Exception):
                client.set_terminated(run_id, "FAILED")
            raise
        client.set_terminated(run_id)


def close_runs_of(home: Home, model: str, flow_run_id: str) -> None:
    """Mark as killed the MLflow runs that a dead flow run left open."""
    client = connect(home)
    left_open = f"tags.`prefect.flow_run_id` = '{flow_run_id}' and attributes.status = 'RUNNING'"
    for run in client.search_runs([_experiment(client, home, model)], left_open):
        client.set_terminated(run.info.run_id, "KILLED")


def _experiment(client: "MlflowClient", home: Home, model: str) -> str:
    name = f"dagan/{model}"
    with home.lock("mlflow"):
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            uri = tracking_uri(home)
            # Later runs may open the database of `serve` directly, and could then not reach what its server keeps.
            elsewhere = is_server(uri) and not is_same_server(uri, Serving.current(home).mlflow_url)
            location = None if elsewhere else (home.folder("mlartifacts") / slug(model)).as_uri()
            # The tag makes MLflow's UI open it as model training rather than as tracing.
            return str(client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"}))
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)


def _ui_address(home: Home) -> str:
    uri = tracking_uri(home)
    return without_password(uri).rstrip("/") if is_server(uri) else Serving.current(home).mlflow_url


def _flattened(values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """One level only: deeper keys may be users' column names."""
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from ((f"{name}.{inner}", str(item)) for inner, item in value.items())
        else:
            yield name, str(value)
