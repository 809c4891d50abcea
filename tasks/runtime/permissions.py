"""Setting who may read a tree of files, whatever the umask under which they were written."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dagan_core.scoring.errors import InputError

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700
# With the setgid bit, what is made in a folder belongs to the folder's group from the start.
_SHARED_FILE, _SHARED_FOLDER = 0o640, 0o2750


def group_id(name: str) -> int:
    """The number of a group that this user may give files to."""
    if os.name != "posix":
        raise InputError("`share_with` needs POSIX groups. Share the registry through an MLflow server instead.")
    import grp

    try:
        number = grp.getgrnam(name).gr_gid
    except KeyError:
        raise InputError(f'`share_with`: there is no group "{name}" on this machine.') from None
    if os.geteuid() != 0 and number not in (os.getegid(), *os.getgroups()):
        raise InputError(f'`share_with`: the user who runs DAGAN must be a member of the group "{name}".')
    return number


def restrict(path: Path, group: int | None = None) -> None:
    """Leave a file or folder to its owner, and to `group` for reading. A symbolic link is not followed."""
    # A run may be replacing the file, and one that root left is not this user's to change.
    with suppress(FileNotFoundError, PermissionError):
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            return
        modes = (PRIVATE_FILE, PRIVATE_FOLDER) if group is None else (_SHARED_FILE, _SHARED_FOLDER)
        mode = modes[stat.S_ISDIR(status.st_mode)]
        if group is not None and group != status.st_gid:
            os.chown(path, -1, group)
        if stat.S_IMODE(status.st_mode) != mode:
            path.chmod(mode)


def restrict_tree(top: Path, group_of: Callable[[Path], int | None] = lambda path: None) -> None:
    """`restrict` a file, or a folder and all that it holds."""
    restrict(top, group_of(top))
    if top.is_symlink():
        return
    for folder, folders, files in os.walk(top):
        for name in (*folders, *files):
            path = Path(folder, name)
            restrict(path, group_of(path))
