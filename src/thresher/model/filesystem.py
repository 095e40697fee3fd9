"""Durable and private files: syncing to disk, and permissions that keep other users out.

Only a folder and the entries directly in it are given a mode, since those guard all that is below.
A folder that is setgid, or open to its group and not to everyone, was shared with that group on
purpose, and stays so.
"""

import errno
import fcntl
import os
import re
import stat
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

# How a file system says that it cannot sync a folder, or that this user may not open it.
_NO_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF, errno.EACCES, errno.EPERM)
_NOT_WRITTEN = (errno.EIO, errno.ENOSPC, errno.EDQUOT)
_INCIDENTAL = (".gitignore", ".DS_Store", "lost+found")


def sync(handle: int) -> None:
    """Wait until an open file or folder is on the disk itself.

    On macOS, fsync leaves it in the drive's cache, and only F_FULLFSYNC empties that. Where a file
    system lacks the latter, as a network share may, fsync is all that there is.
    """
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(handle, full_sync)
            return
        except OSError as error:
            if error.errno in _NOT_WRITTEN:
                raise
    os.fsync(handle)  # noqa: TID251


def make_folder(path: Path, mode: int = 0o777) -> None:
    """Create a folder and its parents, and sync them so that they outlast a power cut."""
    missing = list(takewhile(lambda folder: not folder.exists(), (path, *path.parents)))
    path.mkdir(mode, parents=True, exist_ok=True)
    sync_folders(*(folder.parent for folder in missing))


def sync_folders(*folders: Path) -> None:
    """Sync these folders, without which a new file in them may not outlast a power cut."""
    for folder in folders:
        try:
            handle = os.open(folder, os.O_RDONLY)
            try:
                sync(handle)
            finally:
                os.close(handle)
        except OSError as error:
            if error.errno not in _NO_SYNC:
                raise


def is_public(path: Path) -> bool:
    """Return True if users outside its owner and group have any access to the path."""
    try:
        return bool(path.stat().st_mode & stat.S_IRWXO)
    except OSError:
        return False


def make_private(folder: Path, names: re.Pattern[str]) -> None:
    """Close the folder's entries with these names, and the folder if it has no others.

    What this user may not change is left as it is, for `doctor` to report.
    """
    with suppress(OSError):
        denied = _denied_in(folder)
        entries = [entry for entry in folder.iterdir() if entry.name not in _INCIDENTAL]
        ours = [entry for entry in entries if names.fullmatch(entry.name)]
        is_all_ours = ours == entries and not folder.stat().st_mode & stat.S_ISVTX  # as /tmp is not
        for path in filter(is_public, [*ours, folder] if is_all_ours else ours):
            with suppress(OSError):
                if (found := path.stat()).st_uid == os.geteuid():
                    path.chmod(stat.S_IMODE(found.st_mode) & ~denied)


def make_private_folder(path: Path) -> None:
    """Create a folder that other users cannot open, unless it exists."""
    if not path.is_dir():
        make_folder(path.parent)
        make_folder(path, 0o777 & ~_denied_in(path.parent))


def make_private_file(path: Path) -> None:
    """Create an empty private file, unless it exists. On failure, its next use says why."""
    with suppress(OSError):
        path.touch(0o666 & ~_denied_in(path.parent), exist_ok=False)


def _denied_in(folder: Path) -> int:
    """Return the permission bits that entries of this folder must not have."""
    mode = folder.stat().st_mode
    is_shared = mode & stat.S_ISGID or (mode & stat.S_IRWXG and not mode & stat.S_IRWXO)
    return stat.S_IRWXO if is_shared else stat.S_IRWXG | stat.S_IRWXO
