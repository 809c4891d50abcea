import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("DAGAN_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("DAGAN_DATA does not name the folder of public tables")
    return Path(folder).resolve()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests run on one worker. So do the pipeline's quick tests, which share a server and a trained model."""
    for item in items:
        shares_a_server = item.path.parent.name == "pipeline" and "home" in item.fixturenames
        quick = not item.get_closest_marker("slow")
        item.add_marker(pytest.mark.xdist_group("pipeline" if shares_a_server and quick else item.path.stem))
