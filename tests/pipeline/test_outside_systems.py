"""Prefect and MLflow as users configure them, and as they fail."""

import asyncio
import os
import shutil
from pathlib import Path

import httpx
import pytest
from prefect.settings import temporary_settings
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from dagan.deployments import prefect_app
from dagan.deployments.mlflow_app import asking_for
from dagan.deployments.servers import free_address
from dagan.tasks.config.privacy import uses_remote_server
from dagan.tasks.registry.registry import Registry
from dagan.tasks.runtime.events import emit
from dagan.tasks.runtime.home import Home
from dagan.tasks.runtime.serving import credentials, is_same_server

RELEASED = sorted((Path(__file__).parents[1] / "formats" / "homes").glob("*.zip"))[0]


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("MLFLOW_TRACKING_URI", "databricks", "MLFLOW_TRACKING_URI names Databricks"),
        ("MLFLOW_REGISTRY_URI", "databricks-uc", "MLFLOW_REGISTRY_URI names Databricks"),
        ("MLFLOW_REGISTRY_URI", "http://me:secret@registry.invalid", "names http://registry.invalid, but runs go to"),
    ],
)
def test_a_registry_that_cannot_work_is_refused_before_training(
    command, files, variable, value, message, tmp_path, monkeypatch
):
    monkeypatch.setenv(variable, value)
    assert uses_remote_server()
    done = command("run", *files.options(), "--home", tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert message in done.stderr
    assert {stage.name for stage in tmp_path.glob("cache/*")} <= {"read-source"}


def test_a_wrong_password_for_prefect_is_caught_before_anything_is_read(command, files, tmp_path):
    with temporary_settings({"api.auth_string": "dagan:wrong"}):
        done = command("run", *files.options(), "--home", tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert f"Prefect at {os.environ['PREFECT_API_URL']} refused the credentials" in done.stderr
    assert not (tmp_path / "cache").exists()


def test_an_events_resource_is_the_models_name_as_it_is(prefect_api, eventually):
    emit("model.promoted", "RainTomorrow é", version=1)
    wanted = {"resource": {"id": ["dagan.model.RainTomorrow é"]}}
    assert eventually(lambda: prefect_api("/events/filter", filter=wanted)["events"])[0]["payload"] == {"version": 1}


@pytest.fixture
def replaced(home, tmp_path):
    """The model `built-in` in a home of its own, with a second version as champion."""
    shutil.unpack_archive(RELEASED, tmp_path)
    registry = Registry(Home(tmp_path / "home"), "built-in")
    first = registry.client.get_model_version("built-in", "1")
    registry.client.create_model_version("built-in", first.source, first.run_id)
    registry.set_alias("champion", 2)
    return registry


@pytest.mark.slow
def test_a_rollback_with_no_server_prints_only_its_result(dagan, replaced, bare_environment):
    done = dagan("rollback", "--name", "built-in", "--home", replaced.home.root, env=bare_environment)
    assert (done.returncode, done.stderr, replaced.get_alias("champion")) == (0, "", 1)


def test_a_rollback_goes_ahead_when_prefect_is_down(command, replaced):
    with temporary_settings({"api.url": free_address()}):
        done = command("rollback", "--name", "built-in", "--home", replaced.home.root)
    (warning,) = done.stderr.splitlines()
    assert (done.returncode, replaced.get_alias("champion")) == (0, 1)
    assert "no automation will hear" in warning


@pytest.mark.slow
def test_the_server_and_the_password_of_prefects_active_profile_are_used(
    dagan, home, replaced, bare_environment, prefect_api, eventually, tmp_path
):
    (tmp_path / "profiles.toml").write_text(
        f'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{os.environ["PREFECT_API_URL"]}"\n'
        f'PREFECT_API_AUTH_STRING = "{credentials(home)}"'
    )
    user = bare_environment | {"PREFECT_HOME": str(tmp_path)}
    done = dagan("rollback", "--name", "built-in", "--home", replaced.home.root, env=user)
    assert (done.returncode, done.stderr) == (0, "")
    wanted = {"event": {"name": ["dagan.model.rolled-back"]}, "resource": {"id": ["dagan.model.built-in"]}}
    assert len(eventually(lambda: prefect_api("/events/filter", filter=wanted)["events"])) == 1


@pytest.mark.parametrize(
    ("url", "same"),
    [("http://localhost:4200/api", True), ("http://127.0.0.1:42000", False), ("http://127.0.0.1:4200@other", False)],
)
def test_the_password_is_for_the_homes_own_server_alone(url, same):
    assert is_same_server(url, "http://127.0.0.1:4200") == same


def echo(busy_times=0):
    """An application that fails so many times, as Prefect's does on a locked database."""
    failures = [TimeoutError] * busy_times

    async def answer(request):
        body = await request.body()
        if failures:
            raise failures.pop()
        return PlainTextResponse(body)

    unavailable = {Exception: lambda request, error: PlainTextResponse("", 503)}
    return Starlette(routes=[Route("/{path:path}", answer, methods=["POST"])], exception_handlers=unavailable)


def post(app, path, **options):
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app, raise_app_exceptions=False), base_url="http://test")
    return asyncio.run(client.post(path, **options))


@pytest.mark.parametrize(("busy_times", "answer"), [(0, (200, "form")), (2, (200, "form")), (3, (503, ""))])
def test_a_request_that_finds_the_database_busy_is_tried_again(busy_times, answer, monkeypatch):
    monkeypatch.setattr(prefect_app, "_PAUSE_SECONDS", (0, 0))
    response = post(prefect_app.retrying(echo(busy_times)), "/", content="form")
    assert (response.status_code, response.text) == answer


@pytest.mark.parametrize(
    ("path", "login", "status"),
    [
        ("/runs", ("dagan", "right"), 200),
        ("/runs", ("dagan", "wrong é"), 401),
        ("/runs", None, 401),
        ("/runs/health", None, 401),
        ("/health", None, 200),
    ],
)
def test_all_but_mlflows_health_check_needs_the_password(path, login, status):
    assert post(asking_for("dagan:right", echo()), path, auth=login).status_code == status
