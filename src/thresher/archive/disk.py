"""Files that outlast a power cut, whole or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

from thresher.archive import temporary
from thresher.model.errors import ThresherError

# How a file system says that it cannot sync a folder, or that this user may not open it.
_NO_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF, errno.EACCES, errno.EPERM)


@contextmanager
def replacing(target: Path, drafts: Path | None = None) -> Iterator[BinaryIO]:
    """What is written takes the target's place at the end. Until then it is in `drafts`."""
    with temporary.file(drafts or target.parent) as (draft, out):
        yield out
        out.flush()
        os.fsync(out.fileno())
        draft.replace(target)
    sync_folders(target.parent)


def make_folder(path: Path) -> None:
    missing = list(takewhile(lambda folder: not folder.exists(), (path, *path.parents)))
    path.mkdir(parents=True, exist_ok=True)
    sync_folders(*(folder.parent for folder in missing))


def sync_folders(*folders: Path) -> None:
    """A new file outlasts a power cut only once the folders that lead to it are synced."""
    for folder in folders:
        try:
            handle = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)
        except OSError as error:
            if error.errno not in _NO_SYNC:
                raise


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ThresherError(
            f"cannot write the archive {path}: {error.strerror}. "
            "Mend that, then run the same command: nothing is lost."
        ) from error
