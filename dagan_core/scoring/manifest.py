"""The JSON file that says what a stored folder holds, and in which version of its format."""

import json
from pathlib import Path
from typing import Any

from .errors import InputError


def write_manifest(folder: Path, kind: str, version: int, payload: dict[str, Any]) -> None:
    """Write `<kind>.json`, creating the folder if need be."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{kind}.json").write_text(json.dumps({"format_version": version, **payload}), encoding="utf-8")


def read_manifest(folder: Path, kind: str, version: int) -> dict[str, Any]:
    """Return the payload of `<kind>.json`, refusing a format newer than `version`."""
    path = folder / f"{kind}.json"
    if not path.is_file():
        raise InputError(f"{folder} holds no stored {kind}: {path.name} is not there.")
    payload: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    found = payload.pop("format_version")
    if found > version:
        raise InputError(f"{path} has format {found}, and this release reads up to {version}. Upgrade DAGAN.")
    return payload
