"""Open where an export goes: a file that is replaced in one step, or a stream."""

import errno
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from thresher.archive import disk
from thresher.model.errors import ThresherError, UsageError

_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_STANDARD = {"/dev/stdout": 1, "/dev/stderr": 2}


@contextmanager
def naming_errors(path: Path | None, kind: type[ThresherError] = ThresherError) -> Iterator[None]:
    """Turn an OSError into an error of this `kind` that names the destination."""
    try:
        yield
    except OSError as error:
        # A reader that has seen enough, as in `| head`, is the command's to end quietly.
        if isinstance(error, BrokenPipeError) and (path is None or _descriptor(path) == 1):
            raise
        place = path or "standard output"
        raise kind(f"cannot write {place}: {error.strerror or error}") from error


def is_stream(path: Path) -> bool:
    """Return True for a pipe, a device or an open descriptor, which a rename would destroy."""
    return _descriptor(path) is not None or path.is_fifo() or path.is_char_device()


def is_terminal(path: Path | None) -> bool:
    """Return True if the path, or else standard output, is a terminal."""
    if path is None:
        return sys.stdout.isatty()
    if (descriptor := _descriptor(path)) is not None:
        return os.isatty(descriptor)
    if not path.is_char_device():
        return False
    descriptor = os.open(path, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
    try:
        return os.isatty(descriptor)
    finally:
        os.close(descriptor)


def check_writable(path: Path) -> None:
    """Raise UsageError or OSError if the path cannot be written."""
    if (descriptor := _descriptor(path)) is not None:
        os.fstat(descriptor)
        return
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()  # since Python 3.14, the questions below take any error for a no
    if path.is_dir():
        raise UsageError(f"cannot write {path}: it is a folder. Name a file inside it")
    if path.exists() and not os.access(path, os.W_OK):
        raise UsageError(f"cannot write {path}: it is read-only")
    if is_stream(path):
        return
    target = _target(path)
    if not target.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {target.parent}")
    # Only trying tells: permission bits say nothing of read-only mounts or quotas.
    with disk.temporary_file(target.parent):
        pass


@contextmanager
def opened(path: Path | None) -> Iterator[BinaryIO]:
    """Open the path, or else standard output. A file is replaced only if the block succeeds."""
    if path is None:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif (descriptor := _descriptor(path)) is not None:
        # Opening it again by name would truncate a file that the shell is appending to.
        sys.stdout.flush()
        with os.fdopen(descriptor, "wb", closefd=False) as out:
            yield out
    elif is_stream(path):
        with path.open("wb") as out:
            yield out
    else:
        with disk.atomic_write(target := _target(path)) as out:
            _inherit_access(target, out.fileno())
            yield out


def _inherit_access(target: Path, descriptor: int) -> None:
    try:
        old = target.stat()
    except FileNotFoundError:
        return
    # Apart, because anyone may keep a group of theirs but only root may keep another owner.
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    with suppress(PermissionError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


def _target(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    if target.is_symlink():
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
    return target


def _descriptor(path: Path) -> int | None:
    """Return the open descriptor that a path such as /dev/stdout stands for, through any links."""
    for _ in range(40):
        name = str(path.absolute())
        if name in _STANDARD:
            return _STANDARD[name]
        if found := _DESCRIPTOR.fullmatch(name):
            return int(found[1])
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None
