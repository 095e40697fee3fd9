"""Atomic writes, and temporary files and folders that do not pile up when a process is killed.

Each temporary is locked while in use. Whoever makes one first deletes the unlocked ones beside it.
Everything here raises OSError, which `explain_errors` turns into a message.
"""

import fcntl
import os
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from thresher.model import open_files
from thresher.model.errors import ThresherError
from thresher.model.filesystem import sync, sync_folders

TEMPORARY_NAME = re.compile(r"\.thresher-[0-9a-f]{12}\.tmp")


@contextmanager
def temporary_file(parent: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """Yield a new file's path, and the file open for writing. It is deleted unless renamed."""

    def create(path: Path) -> int:
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)

    with _locked(parent, create) as (path, handle), os.fdopen(handle, "wb", closefd=False) as out:
        yield path, out


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a new folder, by default in TMPDIR. It is deleted unless renamed."""

    def create(path: Path) -> int | None:
        path.mkdir(0o700)
        with suppress(FileNotFoundError):
            return os.open(path, os.O_RDONLY)
        return None

    with _locked(parent or Path(tempfile.gettempdir()), create) as (path, _):
        yield path


def sweep_temporaries(parent: Path) -> None:
    """Delete the temporaries that this user's dead processes left in a folder. Never raises."""
    try:
        names = [entry.name for entry in os.scandir(parent) if TEMPORARY_NAME.fullmatch(entry.name)]
    except OSError:
        return
    for name in names:
        with suppress(OSError):
            handle = os.open(parent / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                if os.fstat(handle).st_uid == os.geteuid():
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _delete(parent / name)
            finally:
                os.close(handle)


@contextmanager
def _locked(parent: Path, create: Callable[[Path], int | None]) -> Iterator[tuple[Path, int]]:
    sweep_temporaries(parent)
    while True:
        path = parent / f".thresher-{secrets.token_hex(6)}.tmp"
        if (handle := create(path)) is None:
            continue
        try:
            with suppress(OSError):  # where there are no locks, nothing is swept either
                fcntl.flock(handle, fcntl.LOCK_EX)
            if path.exists():  # or another's sweep came before the lock
                yield path, handle
                return
        finally:
            with suppress(OSError):
                _delete(path)
            os.close(handle)


def _delete(path: Path) -> None:
    if stat.S_ISDIR(path.lstat().st_mode):
        shutil.rmtree(path)
    else:
        path.unlink()


@contextmanager
def atomic_write(target: Path, drafts: Path | None = None) -> Iterator[BinaryIO]:
    """Yield a file that replaces the target, durably and in one step, when the block ends.

    Until then it lies in `drafts`, or beside the target.
    """
    with temporary_file(drafts or target.parent) as (draft, out):
        yield out
        out.flush()
        sync(out.fileno())
        draft.replace(target)
    sync_folders(target.parent)


@contextmanager
def explain_errors(path: Path) -> Iterator[None]:
    """Turn an OSError from writing this path of the archive into an error with a remedy."""
    try:
        yield
    except OSError as error:
        if open_files.is_shortage(error):
            raise open_files.OutOfFiles from error
        raise ThresherError(
            f"cannot write the archive {path}: {error.strerror}. "
            "Mend that, then run the same command: nothing is lost."
        ) from error
