"""A real PostgreSQL server, S3-compatible server and Dask cluster, started on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from dagan.deployments.servers import LOOPBACK

KEY, SECRET = "test-key", "test-secret"


def absent(what):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed: see docs/scaling.md")


def program(name):
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *debian])) or absent(name)


def library(name):
    try:
        return __import__(name)
    except ImportError:
        return absent(name)


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]


def succeeds(attempt, *errors):
    with suppress(*errors):
        attempt()
        return True


@contextmanager
def running(command, log, is_ready=lambda: True, **options):
    with log.open("wb") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, cwd=log.parent, **options)
    try:
        deadline = time.monotonic() + 300
        while not is_ready():
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.3)
        yield process
    finally:
        process.terminate()
        if not succeeds(lambda: process.wait(20), subprocess.TimeoutExpired):
            process.kill()
            process.wait()


@pytest.fixture(scope="session")
def background():
    """`with background(command, log, is_ready)` runs a program until the block ends."""
    return running


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Changes the environment for a module, starting from that of a user who has configured nothing."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(
                ("AWS_", "FSSPEC_", "DASK_", "DAGAN_", "PREFECT_API", "MLFLOW_TRACKING", "MLFLOW_REGISTRY")
            ):
                patch.delenv(name)
        patch.setenv("no_proxy", LOOPBACK)
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        yield patch


@dataclass(frozen=True)
class Postgres:
    port: int

    def address(self, database):
        return f"{KEY}:{SECRET}@{LOOPBACK}:{self.port}/{database}"

    def query(self, database, statement):
        with library("psycopg").connect(f"postgresql://{self.address(database)}", autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="module")
def postgres():
    """With the empty databases `prefect` and `mlflow`."""
    programs, server, refusal = (
        Path(program("initdb")).resolve().parent,
        Postgres(*free_ports(1)),
        library("psycopg").Error,
    )
    # PostgreSQL will not run as root, and another user cannot enter pytest's own folders.
    account = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if account:
            shutil.chown(folder, "nobody")
        (folder / "password").write_text(SECRET)
        create = ["--pgdata=data", f"--username={KEY}", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        subprocess.run(
            [programs / "initdb", *create, "--encoding=UTF8", "--no-locale"], cwd=folder, check=True, **account
        )
        start = [programs / "postgres", "-D", "data", "-h", LOOPBACK, "-p", server.port, "-k", "", "-F"]

        def is_ready():
            return succeeds(lambda: server.query("postgres", "select 1"), refusal)

        with running(start, folder / "log", is_ready, **account) as process:
            for database in ("prefect", "mlflow"):
                server.query("postgres", f"create database {database}")
            yield server
            # Unlike SIGTERM, this does not wait for clients to leave.
            process.send_signal(signal.SIGINT)


@pytest.fixture(scope="module")
def s3(environment, tmp_path_factory):
    """The file system of a SeaweedFS server with the bucket `dagan`. The environment leads every client to it."""
    weed, s3fs, folder = program("weed"), library("s3fs"), tmp_path_factory.mktemp("s3")
    user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    listeners = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(listeners, free_ports(len(listeners)), strict=True))
    options = ports | {
        "dir": folder,
        "ip": LOOPBACK,
        "ip.bind": LOOPBACK,
        "filer.localSocket": "filer.sock",
        "master.peers": "none",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 100,
        "s3": "true",
        "s3.config": "users.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
        "volume.max": 30,
        "volume.minFreeSpace": "100MiB",
        "volume.preStopSeconds": 0,
    }
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        environment.setenv(name, value)

    def is_ready():
        return succeeds(lambda: socket.create_connection((LOOPBACK, ports["s3.port"])).close(), OSError)

    with running(
        [weed, "server", *(f"-{n}={value}" for n, value in options.items())], folder / "log", is_ready
    ) as server:
        s3fs.S3FileSystem.clear_instance_cache()
        system = s3fs.S3FileSystem(use_listings_cache=False)
        system.mkdir("dagan")
        yield system
        server.kill()


@dataclass(frozen=True)
class Cluster:
    address: str
    client: object
    workers: dict

    def tasks_done(self):
        """How many tasks each worker has run."""
        return list(self.client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.fixture(scope="module")
def cluster(s3, tmp_path_factory):
    """Two worker processes that know nothing of any home or config file, and can reach the S3 server."""
    library("prefect_dask")
    folder, (port,) = tmp_path_factory.mktemp("dask"), free_ports(1)
    address, dask = f"tcp://{LOOPBACK}:{port}", [sys.executable, "-m", "dask"]
    listening = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("DAGAN", "PREFECT", "MLFLOW"))
    }
    variables |= {"PREFECT_HOME": str(folder), "OMP_NUM_THREADS": "1"}
    with ExitStack() as stack:
        stack.enter_context(running([*dask, "scheduler", "--port", port, *listening], folder / "log", env=variables))
        work = [*dask, "worker", address, "--no-nanny", "--nthreads", 1, "--preload", "dagan.flows", *listening]
        workers = {
            name: stack.enter_context(running([*work, "--name", name], folder / f"{name}.log", env=variables))
            for name in ("first", "second")
        }
        client = stack.enter_context(library("distributed").Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield Cluster(address, client, workers)
