"""The folder that holds all state, who may read it, and the locks on it."""

import hashlib
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from filelock import BaseFileLock, FileLock

from dagan.tasks.runtime.errors import ServiceError
from dagan.tasks.runtime.permissions import PRIVATE_FILE, PRIVATE_FOLDER, group_id, restrict, restrict_tree
from dagan.tasks.runtime.records import Record
from dagan_core.scoring.errors import InputError

LEAST_FREE_BYTES = 50 * 2**20

# What DAGAN keeps at the top of a home. Anything else there is the user's, and is left as it is.
_OWN = re.compile(
    r"augmented|cache|demo|locks|logs|mlartifacts|models|prefect|reports|password|(serve|sharing)\.json"
    r"|(mlflow|\.mlflow-unfinished)\.db(-\w+)?"
)
_NOBODYS = re.compile(r"\.gitignore|lost\+found|\.\w+\.part")
# What a consumer needs. An experiment's other folders are those of its runs, whose reports show example rows.
_SHARED = re.compile(r"mlflow\.db|mlartifacts(/[^/]+(/models(/.+)?)?)?")


class Sharing(Record):
    """The group that may read the registry. It is recorded so that a command with no config file changes nothing."""

    kind: ClassVar[str] = "sharing"
    group: int | None = None


@dataclass(frozen=True)
class Home:
    """Where one coordinator keeps its cache, reports, databases and records.

    `share_with` names the group that may read its registry: "" for none, and None to leave that as it is.
    """

    root: Path
    share_with: str | None = field(default=None, compare=False)

    def prepare(self) -> None:
        """Create the home, and refuse to start work on a disk that could not hold its results."""
        self._create()
        self.protect()
        free = shutil.disk_usage(self.root).free
        if free < LEAST_FREE_BYTES:
            raise ServiceError(
                f"The disk that holds {self.root} is full ({free // 2**20} MB free). "
                "Free some space, for example with `dagan clean`, and run again."
            )

    def protect(self) -> None:
        """Close all that DAGAN keeps here to other users, but for what is shared.

        Libraries write files under the process's umask, which the user's own output needs as it is. Until the next
        call, such files are safe in their private folders. A root that holds the user's files too is not changed.
        """
        sharing = Sharing.read(self.root)
        if self.share_with is not None:
            wanted = Sharing(group=group_id(self.share_with) if self.share_with else None)
            if wanted != sharing:
                wanted.write(self.root)
                sharing = wanted

        def group_of(path: Path) -> int | None:
            is_shared = sharing.group is not None and _SHARED.fullmatch(path.relative_to(self.root).as_posix())
            return sharing.group if is_shared else None

        own, others = self._contents()
        for name in own:
            restrict_tree(self.root / name, group_of)
        if not others:
            restrict(self.root / ".gitignore")
            restrict(self.root, sharing.group)

    def folder(self, *parts: str) -> Path:
        """A folder in the home, created if need be."""
        self._create()
        folder = self.root
        for part in parts:
            folder /= part
            folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
        return folder

    def records(self, model: str) -> Path:
        """The folder of one model's records: its batches, its inbox and its run in progress."""
        return self.root / "models" / slug(model)

    def lock(self, purpose: str, model: str = "") -> BaseFileLock:
        """A lock that the operating system releases when its holder dies. One thread may take it repeatedly."""
        name = f"{purpose}-{slug(model)}" if model else purpose
        return FileLock(self.folder("locks") / f"{name}.lock", mode=PRIVATE_FILE, is_singleton=True)

    def _create(self) -> None:
        if (self.root / "locks").is_dir():
            return
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"{self.root} is a file. The home must be a folder.")
        if not self.root.exists():
            self.root.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            # The cache holds users' rows, which must not reach a repository by accident.
            (self.root / ".gitignore").write_text("*\n", encoding="utf-8")
        own, others = self._contents()
        # A restored backup has no locks, and another command may have made them by now.
        if own and others and not {"locks", "mlartifacts"} & set(own):
            raise InputError(
                f"{self.root} cannot be the home: it holds your own {', '.join(own)}, where DAGAN would keep its "
                "files. Give --home a folder of its own."
            )
        (self.root / "locks").mkdir(PRIVATE_FOLDER, exist_ok=True)

    def _contents(self) -> tuple[list[str], list[str]]:
        """The names at the top of the home that are DAGAN's, and the user's."""
        names = sorted(path.name for path in self.root.iterdir() if not _NOBODYS.fullmatch(path.name))
        return [name for name in names if _OWN.fullmatch(name)], [name for name in names if not _OWN.fullmatch(name)]


def slug(name: str) -> str:
    """A form of any name that is safe in a path, a metric and a URL. Different names stay different."""
    plain = "-".join(re.findall("[a-z0-9_]+", name.lower()))[:40].strip("-")
    if plain and plain == name:
        return plain
    return f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("-")
