"""The store: one folder of files for each result of a stage, on any fsspec file system.

An entry counts only once its manifest is there, and only while its files have the digests that the manifest lists.
"""

import json
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from fsspec.implementations.local import LocalFileSystem
from pydantic import BaseModel

from dagan.tasks.runtime.digests import digest_file, digest_of
from dagan.tasks.runtime.permissions import PRIVATE_FOLDER, restrict_tree
from dagan_core.scoring.manifest import write_manifest
from dagan_core.tables.files import resolve

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

FORMAT_VERSION = 1
MANIFEST = "entry"
RESULT = "result.json"
# An empty file in each entry, written anew at each use, by which the cache is trimmed.
USED = ".dagan-used"
UNFINISHED = ".unfinished-"


@dataclass(frozen=True)
class Entry:
    """A reference to a stage's stored result. Later stages build their keys on its `identity`."""

    url: str
    identity: str

    def load(self, loader: Callable[[Path], T]) -> T:
        """Call `loader` on a local folder that holds the entry's files. The folder may be gone afterwards."""
        fs, path = resolve(self.url)
        if isinstance(fs, LocalFileSystem):
            return loader(Path(path))
        with tempfile.TemporaryDirectory() as scratch:
            fs.get(f"{path}/", f"{scratch}/", recursive=True)
            return loader(Path(scratch))

    def read(self, name: str) -> bytes:
        fs, path = resolve(self.url)
        return bytes(fs.cat_file(f"{path}/{name}"))

    def result(self, kind: type[M]) -> M:
        """What the stage's function returned."""
        return kind.model_validate_json(self.read(RESULT))


def load_each(entries: dict[str, Entry], loader: Callable[[Path], T]) -> dict[str, T]:
    return {name: entry.load(loader) for name, entry in entries.items()}


@dataclass(frozen=True)
class Store:
    """Entries at `<url>/<stage>/<key>`."""

    url: str

    def locate(self, stage: str, key: str) -> str:
        return f"{self.url.rstrip('/')}/{stage}/{key}"

    def protect(self) -> None:
        """Close a local store's entries to other users, and its folder too unless that holds anything else."""
        if "://" in self.url and not self.url.startswith("file://"):
            return
        root = Path(resolve(self.url)[1]).resolve()
        entries = [mark.parent for mark in root.glob(f"*/*/{USED}")]
        stages = {entry.parent for entry in entries}
        for top in [root] if stages and stages == set(root.iterdir()) else entries:
            restrict_tree(top)

    def check(self, stage: str, key: str) -> str | None:
        """The digest of an entry's content, or None if it is absent, unfinished or damaged. It counts as a use."""
        fs, path = resolve(self.locate(stage, key))
        try:
            manifest = json.loads(fs.cat_file(f"{path}/{MANIFEST}.json"))
            found = {name: digest_file(fs, f"{path}/{name}") for name in manifest["files"]}
            intact = manifest["format_version"] == FORMAT_VERSION and found == manifest["files"]
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, KeyError, TypeError):
            return None
        if not intact:
            return None
        fs.pipe_file(f"{path}/{USED}", b"")
        return digest_of(found)

    def write(self, stage: str, key: str, fill: Callable[[Path], BaseModel | None]) -> str:
        """Store the files that `fill` writes to a folder, and what it returns. Gives the digest of the content."""
        fs, path = resolve(self.locate(stage, key))
        local = isinstance(fs, LocalFileSystem)
        # Beside its final place, a finished folder can be moved there in one step.
        beside = Path(path).parent if local else None
        if beside:
            beside.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            beside.mkdir(PRIVATE_FOLDER, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=beside) as scratch:
            folder = Path(scratch, key)
            folder.mkdir()
            if (result := fill(folder)) is not None:
                (folder / RESULT).write_text(result.model_dump_json(), encoding="utf-8")
            files = {
                file.relative_to(folder).as_posix(): digest_file(LocalFileSystem(), str(file))
                for file in folder.rglob("*")
                if file.is_file()
            }
            write_manifest(folder, MANIFEST, FORMAT_VERSION, {"files": files})
            (folder / USED).touch()
            if finished := self.check(stage, key):
                # Another run got there first, and may be reading what it stored.
                return finished
            if not local:
                for name in [USED, *files, f"{MANIFEST}.json"]:
                    fs.put_file(str(folder / name), f"{path}/{name}")
                return digest_of(files)
            restrict_tree(folder)
            shutil.rmtree(path, ignore_errors=True)
            try:
                folder.rename(path)
            except OSError:
                if finished := self.check(stage, key):
                    return finished
                raise
            return digest_of(files)
