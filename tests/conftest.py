import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("DAGAN_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("DAGAN_DATA does not name the folder of public tables")
    return Path(folder).resolve()
