"""One interface to a folder and a bucket, as stores in which whole objects appear in one step."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from thresher.archive import disk
from thresher.archive.bucket import Bucket, NoBucket, ObjectInfo
from thresher.archive.storage import Storage
from thresher.model.errors import ThresherError
from thresher.model.filesystem import make_private_folder, sync_folders

_CHUNK = 1 << 20


class Folder:
    """A local folder with the methods of a `Bucket`. Its writes are synced and private."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def size(self, name: str) -> int:
        """Return a file's size in bytes."""
        return (self._path / name).stat().st_size

    def chunks(self, name: str) -> Iterator[bytes]:
        """Stream a file's bytes."""
        with (self._path / name).open("rb") as file:
            yield from chunks_of(file)

    def upload(self, path: Path, name: str) -> None:
        """Copy a file in. It appears whole, or not at all."""
        target = self._path / name
        with self._explain_errors("write", target):
            make_private_folder(self._path)
            if "/" in name:  # the folder may be the user's own, and open to all
                make_private_folder(self._path / name.partition("/")[0])
            target.parent.mkdir(parents=True, exist_ok=True)
            with path.open("rb") as old, disk.atomic_write(target) as new:
                shutil.copyfileobj(old, new, _CHUNK)
            sync_folders(*target.parents[1 : name.count("/") + 1])

    def delete(self, name: str) -> None:
        """Delete a file, if it is there."""
        with self._explain_errors("delete", self._path / name):
            (self._path / name).unlink(missing_ok=True)

    def entries(self, folder: str = "") -> Iterator[ObjectInfo]:
        """List the files under a folder, at any depth."""
        with self._explain_errors("list", self._path / folder):
            for path in self._files(self._path / folder):
                with suppress(FileNotFoundError):
                    found, name = path.stat(), path.relative_to(self._path).as_posix()
                    yield ObjectInfo(name, found.st_size, found.st_mtime)

    def _files(self, folder: Path) -> Iterator[Path]:
        """Walk a folder. Unlike a glob, this raises if a folder cannot be read."""
        with suppress(FileNotFoundError):
            for path in folder.iterdir():
                yield from self._files(path) if path.is_dir() else [path]

    @contextmanager
    def _explain_errors(self, verb: str, path: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ThresherError(
                f"cannot {verb} {path}: {error.strerror}. Mend that, then run the same command."
            ) from error


# Reads raise OSError, and any call may raise ThresherError.
ObjectStore = Folder | Bucket


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    """Read the rest of a file, a megabyte at a time."""
    return iter(lambda: file.read(_CHUNK), b"")


def first_bytes(chunks: Iterator[bytes], most: int | None) -> Iterator[bytes]:
    """Cut a stream of chunks off after `most` bytes. None means no limit."""
    for chunk in chunks:
        if most is not None and len(chunk) >= most:
            yield chunk[:most]
            return
        most = None if most is None else most - len(chunk)
        yield chunk


def create_if_missing(bucket: Bucket) -> None:
    """Create the bucket unless it exists."""
    try:
        bucket.check()
    except NoBucket:
        bucket.create()


def store_of(archive: Storage) -> ObjectStore:
    """Return the store of an archive's closed files: its bucket, else its folder."""
    return archive.bucket or Folder(archive.folder)


def chunks_in(archive: Storage, name: str) -> Iterator[bytes]:
    """Stream a file of the archive, from this machine's disk, else from the bucket."""
    try:
        file = path.open("rb") if (path := archive.on_disk(name)) else None
    except FileNotFoundError:  # it was uploaded just now
        file = None
    if file is None:
        yield from store_of(archive).chunks(name)
    else:
        with file:
            yield from chunks_of(file)
