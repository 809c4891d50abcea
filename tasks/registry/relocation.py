"""Keeping a home's registry true after the home is moved, copied or restored elsewhere."""

import sqlite3
from contextlib import closing
from pathlib import Path

# Where MLflow records the absolute address of a folder of artifacts.
_ADDRESSES = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def relocate(database: Path, artifacts: Path) -> None:
    """Make the addresses that lead into the home's earlier folder of artifacts lead into `artifacts`."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        # The default experiment was made with the database, directly in that folder.
        (default,) = connection.execute("select artifact_location from experiments where experiment_id = 0").fetchone()
        folders = {"old": default.removesuffix("0"), "new": f"{artifacts.as_uri()}/"}
        if folders["old"] == folders["new"] or not default.startswith("file:"):
            return
        for table, column in _ADDRESSES:
            connection.execute(
                f"update {table} set {column} = :new || substr({column}, length(:old) + 1) "
                f"where substr({column}, 1, length(:old)) = :old",
                folders,
            )
